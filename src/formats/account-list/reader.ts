import { isObject } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { quoted } from '../../base/wording.js'
import { readText } from '../files/mistakes.js'
import { readJsonValues } from '../json/text.js'

/** The fields and columns that name an account, the surest first. */
const NAMING = ['did', 'handle', 'account']

const SEPARATORS = ',;\t'

const PROFILE = /^(?:https?:\/\/)?(?:\w+\.)?bsky\.app\/profile\/([^/?#\s]+)/i

/** A handle or a DID from the ways in which people write one. Anything else stays, to be refused by name. */
export function plainAccount(text: string): string {
  // A handle that is copied from an app comes wrapped in invisible marks.
  const bare = text.replace(/\p{Cf}/gu, '').trim()
  const name =
    PROFILE.exec(bare)?.[1].replace(/^did%3A(\w+)%3A/i, 'did:$1:') ?? bare.replace(/^(@|at:\/\/)/i, '')
  return name.toLowerCase().replaceAll('%3a', '%3A')
}

/** Reads accounts: one to a line, a table with a column for them, or JSON. Blank lines and `#` comments are passed over. */
export function readAccountList(bytes: Buffer, name: string): string[] {
  const text = readText(bytes, name, 'a list of accounts')
  const accounts = /^\s*[[{]/.test(text) ? inJson(bytes, name) : inRows(text, name)
  if (accounts.length === 0) refuse(`${name} names no account`)
  return accounts.map(plainAccount)
}

function inJson(bytes: Buffer, name: string): string[] {
  return [...readJsonValues(bytes, name)].flatMap(({ value, line }) =>
    [value].flat().map((item: unknown) => {
      const account = isObject(item) ? NAMING.map((field) => item[field]).find(Boolean) : item
      if (typeof account === 'string') return account
      refuse(`${name}, line ${line}: an item is neither text, nor an object with "did" or "handle"`)
    }),
  )
}

function inRows(text: string, name: string): string[] {
  const lines = text.replace(/^\uFEFF/, '').split(/\r\n|\r|\n/)
  const bare = lines.map((line) =>
    rowsOf(line.replace(/(^|\s)#.*/, ''), SEPARATORS)
      .flat()
      .filter(Boolean),
  )
  const first = bare.findIndex((cells) => cells.length > 0)
  const header = rowsOf(lines[first] ?? '', SEPARATORS).flat()
  if (header.some((cell) => NAMING.includes(cell.toLowerCase()))) return inTable(lines.slice(first))
  const unclear = bare.find((cells) => cells.length > 1)
  if (!unclear) return bare.flat()
  refuse(
    `${name} has several cells in the row ${quoted(unclear.join())}; give one account to a line, or a first row that names the column "did" or "handle"`,
  )
}

/** The first line is the header, and shows the separator. Only a whole row is a comment: a cell may hold a `#`. */
function inTable(lines: string[]): string[] {
  const separator = [...lines[0]].find((character) => SEPARATORS.includes(character)) ?? SEPARATORS
  const [header, ...rows] = rowsOf(lines.join('\n'), separator)
  const titles = header.map((title) => title.toLowerCase())
  const columns = NAMING.map((title) => titles.indexOf(title)).filter((column) => column >= 0)
  return rows
    .filter((cells) => cells.some(Boolean) && !(cells.length === 1 && cells[0].startsWith('#')))
    .map((cells) => columns.map((column) => cells[column]).find(Boolean) ?? cells.join())
}

/** A cell in quotes may hold separators and line breaks. */
function rowsOf(text: string, separators: string): string[][] {
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)" *|([^${separators}\n]*))([${separators}\n]|$)`, 'gy')
  const rows: string[][] = [[]]
  for (const [, inQuotes, bare, end] of text.matchAll(cell)) {
    rows.at(-1)!.push((inQuotes ?? bare).trim())
    if (end === '\n') rows.push([])
    if (end === '') break
  }
  return rows
}
