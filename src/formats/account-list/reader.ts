import { isUtf8 } from 'node:buffer'
import { isObject } from '../../atproto/value/encode.js'
import { refuse } from '../../base/errors.js'
import { quoted } from '../../base/wording.js'
import { nameMistake } from '../files/mistakes.js'
import { readJsonValues } from '../json/text.js'

/** The fields and columns that name an account, the surest first. */
const NAMING = ['did', 'handle', 'account']

/** A cell of a CSV or TSV row, in quotes or bare, and the separator after it. */
const CELL = / *(?:"((?:[^"]|"")*)" *|([^,;\t]*))(?:[,;\t]|$)/gy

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
  const mistake = nameMistake(bytes) ?? (isUtf8(bytes) && !bytes.includes(0) ? '' : 'it is not UTF-8 text')
  if (mistake) refuse(`${name} is not a list of accounts: ${mistake}`)
  const text = bytes.toString()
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
  const rows = lines
    .filter((line) => !line.trimStart().startsWith('#'))
    .map(cellsOf)
    .filter((cells) => cells.some(Boolean))
  const header = rows.at(0)?.map((cell) => cell.toLowerCase()) ?? []
  const columns = NAMING.map((title) => header.indexOf(title)).filter((column) => column >= 0)
  if (columns.length > 0) {
    return rows.slice(1).map((cells) => columns.map((column) => cells[column]).find(Boolean) ?? cells.join())
  }
  // Only a plain list has comments after an account: in a table, they could be part of a cell.
  const bare = lines.map((line) => cellsOf(line.replace(/(^|\s)#.*/, '')).filter(Boolean))
  const unclear = bare.find((cells) => cells.length > 1)
  if (!unclear) return bare.flat()
  refuse(
    `${name} has several cells in the row ${quoted(unclear.join())}; give one account to a line, or a first row that names the column "did" or "handle"`,
  )
}

function cellsOf(line: string): string[] {
  return [...line.matchAll(CELL)].map(([, inQuotes, bare]) => (inQuotes ?? bare).trim())
}
