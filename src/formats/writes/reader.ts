import { type Fields, isObject } from '../../atproto/value/encode.js'
import { isDid } from '../../atproto/syntax.js'
import { at, refuse } from '../../base/errors.js'
import type { RecordWrite } from '../../repo/write/batch.js'
import { parseDuration, readInstant } from '../../base/time.js'
import { quoted } from '../../base/wording.js'
import { readJsonValues } from '../json/text.js'

/** The type of each field of a write. Any other is refused: it may be a condition, misspelt. */
const FIELDS: Partial<Record<string, string>> = {
  action: 'string',
  collection: 'string',
  rkey: 'string',
  record: 'object',
  ifVersion: 'number',
  ifCid: 'string',
  ifAbsent: 'boolean',
}
/** What rows of `list` bring along. */
const IGNORED = ['cid', 'version', 'updatedAt', 'raw', 'reason']

/** Reads a batch: rows of `{action, collection, rkey, record, ...}`, or the body of an `applyWrites`. */
export function readWrites(bytes: Buffer, name: string): RecordWrite[] {
  const writes: RecordWrite[] = []
  for (const { value, line } of readJsonValues(bytes, name)) {
    const body = isObject(value) && Array.isArray(value.writes) ? value : undefined
    if (body?.swapCommit) {
      refuse(`${name}: swapCommit is a condition on a server's commit; remove it, or use ifCid`)
    }
    const list: unknown = body?.writes ?? value
    const did = isDid(body?.repo) ? body.repo : undefined
    for (const [index, row] of [list].flat().entries()) {
      const place = `${name}, line ${line}${Array.isArray(list) ? `, write ${index + 1}` : ''}`
      const write = at(place, () => readWrite(body && isObject(row) ? fromApplyWrites(row) : row))
      writes.push({ ...write, place, did })
    }
  }
  return writes
}

function fromApplyWrites({ $type, value, ...rest }: Fields): Fields {
  const [, action] = /^com\.atproto\.repo\.applyWrites#(create|update|delete)$/.exec(String($type)) ?? []
  return {
    ...rest,
    action: action ?? refuse('its $type is not com.atproto.repo.applyWrites#create, #update or #delete'),
    record: value,
  }
}

function readWrite(row: unknown): RecordWrite {
  if (!isObject(row)) {
    refuse('a write is an object, like {"action":"put","collection":...,"rkey":...,"record":{...}}')
  }
  const { ttl, expiresAt, ...fields } = row
  for (const [field, value] of Object.entries(fields)) {
    if (IGNORED.includes(field) || value === undefined) delete fields[field]
    else if (!Object.hasOwn(FIELDS, field)) {
      refuse(`unknown field ${quoted(field)}; a write has ${Object.keys(FIELDS).join(', ')} and ttl`)
    } else if (typeof value !== FIELDS[field]) refuse(`"${field}" must be a JSON ${FIELDS[field]}`)
  }
  const write = fields as Partial<RecordWrite>
  const duration = ttl === undefined ? undefined : parseDuration(JSON.stringify(ttl).replaceAll('"', ''))
  const expiry =
    expiresAt == null ? undefined : (readInstant(expiresAt as string) ?? refuse('"expiresAt" is not a date'))
  return { ...write, action: write.action?.toLowerCase(), ttl: duration, expiresAt: expiry } as RecordWrite
}
