import { parseCid } from '../../atproto/cid.js'
import { isDid } from '../../atproto/syntax.js'
import type { Fields } from '../../atproto/value/encode.js'
import { at, refuse } from '../../base/errors.js'
import { quoted } from '../../base/wording.js'
import { isWritableKey } from '../../repo/keys.js'
import { type NamedRecord, parseRecordName } from '../../repo/query/names.js'
import { readText } from '../files/mistakes.js'

const FORMS =
  'a line is COLLECTION/RKEY, an at:// URI, a bsky.app post URL, or a TSV or NDJSON row with collection and rkey'

/** The characters of valid names. Any other, such as a comma or a space, means that the line has more on it. */
const PLAIN = /^[\w.:~-]+$/

/** Reads a list of records, one to a line. Blank lines are passed over, and anything unclear is refused. */
export function readRecordList(bytes: Buffer, name: string): NamedRecord[] {
  if (bytes.length === 0) return []
  const lines = readText(bytes, name, 'a list of records').split(/\r\n|\r|\n/)
  const records: NamedRecord[] = []
  for (const [index, text] of lines.entries()) {
    // A byte order mark counts as white space.
    const line = text.trim()
    const place = `${name}, line ${index + 1}`
    if (line !== '') records.push({ ...at(place, () => readLine(line)), place })
  }
  return records
}

function readLine(line: string): NamedRecord {
  if (line.startsWith('{')) return readJsonRow(line)
  if (line.startsWith('[')) refuse('this is a JSON array; give one row to a line, as NDJSON')
  if (line.includes('\t')) return readTsvRow(line)
  // A spreadsheet, or jq without -r, puts quotes around a name.
  const record = readName(line.replace(/^"(.*)"$/, '$1'))
  return record && PLAIN.test(record.collection) && PLAIN.test(record.rkey) ? record : unclear(line)
}

function readName(text: string): NamedRecord | undefined {
  try {
    return parseRecordName(text)
  } catch {
    return undefined
  }
}

function readTsvRow(line: string): NamedRecord {
  const cells = line.split('\t', 3)
  const [collection, rkey] = cells.slice(0, 2).map((cell) => unescapeCell(cell, line))
  const padded = [collection, rkey].find((cell) => /^[\s"]|[\s"]$/.test(cell))
  if (padded !== undefined) refuse(`the cell ${quoted(padded)} has spaces or quotes around it; remove them`)
  const isKey = isWritableKey(`${collection}/${rkey}`) && !isDid(collection)
  if (!isKey) unclear(line)
  return parseCid(cells[2] ?? '') ? { collection, rkey, cid: cells[2] } : { collection, rkey }
}

/** TSV output has the escapes of JSON, except for quotes. */
function unescapeCell(cell: string, line: string): string {
  try {
    return JSON.parse(`"${cell.replaceAll('"', '\\"')}"`) as string
  } catch {
    unclear(line)
  }
}

function readJsonRow(line: string): NamedRecord {
  const row = parseRow(line)
  const text = (field: string): string | undefined => {
    const value = row[field]
    if (value === undefined || typeof value === 'string') return value
    return field === 'cid' || value !== null ? refuse(`"${field}" must be text`) : undefined
  }
  const uri = text('uri') ?? text('@uri')
  const linked = uri === undefined ? undefined : (readName(uri) ?? unclear(line))
  const collection = text('collection') ?? linked?.collection ?? unclear(line)
  const rkey = text('rkey') ?? linked?.rkey ?? unclear(line)
  const did = text('did') ?? linked?.did
  if (!isWritableKey(`${collection}/${rkey}`)) unclear(line)
  if (linked && (linked.collection !== collection || linked.rkey !== rkey || (linked.did ?? did) !== did)) {
    refuse(`its uri, ${quoted(uri!)}, is not the record ${collection}/${rkey}`)
  }
  return { collection, rkey, did, cid: text('cid') ?? text('@cid') }
}

function parseRow(line: string): Fields {
  try {
    return JSON.parse(line) as Fields
  } catch {
    refuse(`${quoted(line)} is not one whole JSON object; a row must be on one line, as jq -c prints it`)
  }
}

function unclear(line: string): never {
  refuse(`${quoted(line)} does not name a record; ${FORMS}`)
}
