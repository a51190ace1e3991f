import { FieldPath, type Scalar } from '../../atproto/value/fields.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { readInstant } from '../../base/time.js'
import { quoted } from '../../base/wording.js'
import type { LiveEntry } from '../entry.js'
import { readDate } from './dates.js'

const PATH = /^[\p{L}\p{N}_$#@-]+(\.[\p{L}\p{N}_$#@-]+)*/u

export function parsePath(text: string): string[] {
  if (PATH.exec(text)?.[0] === text) return text.split('.')
  throw new RepobaseError('usage', `${quoted(text)} is not the path of a field, like text or subject.uri`)
}

const ORDERS: Record<string, (order: number) => boolean> = {
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
}

/** The path that a valid test is about. */
export function pathOfTest(test: string): string {
  return PATH.exec(test.trim())![0]
}

/** Finds the text in any letter case. */
export function inAnyCase(text: string): RegExp {
  return new RegExp(text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'), 'iu')
}

/** `PATH OP VALUE`, or a bare path to test presence. */
export function compileWhere(filter: string, ignoreCase = false): (entry: LiveEntry) => boolean {
  const refuse = (cause: string): never => {
    throw new RepobaseError('usage', `the filter ${quoted(filter)} ${cause}`)
  }
  const name = PATH.exec(filter.trim())?.[0] ?? refuse("has no field; write PATH OP VALUE, like 'langs=ja'")
  const path = new FieldPath(name.split('.'))
  const rest = filter.trim().slice(name.length).trim()
  if (rest === '') return (entry) => path.values(entry.bytes).length > 0

  const [, operator, text] =
    /^(!=|<=|>=|[=<>~])\s*(?![=<>~\s])(.*)$/s.exec(rest) ??
    refuse('needs one of = != < <= > >= ~ after the field')
  const operand = readOperand(text, refuse)
  if (operator === '~') {
    if (operand.text === '') refuse('would match every text')
    const pattern = ignoreCase ? inAnyCase(operand.text) : undefined
    const contains = (value: string): boolean =>
      pattern ? pattern.test(value) : value.includes(operand.text)
    return (entry) => path.values(entry.bytes).some((value) => typeof value === 'string' && contains(value))
  }
  if (operator in ORDERS) {
    const meansDate = /^\d+[-/.]\d+[-/.]/.test(text) || name.endsWith('At')
    if (meansDate && !operand.literal && operand.instant === undefined) {
      refuse('needs a date, year first, like 2024-01-31')
    }
    return (entry) => path.values(entry.bytes).some((value) => ORDERS[operator](order(value, operand)))
  }
  return (entry) => {
    const values = path.values(entry.bytes)
    return values.length > 0 && values.some((value) => equals(value, operand)) === (operator === '=')
  }
}

/** What a filter's value can be read as. The field that it meets decides which reading applies. */
interface Operand {
  text: string
  /** It was in quotes, so it is text and nothing else. */
  literal: boolean
  number?: number
  instant?: number
}

function readOperand(text: string, refuse: (cause: string) => never): Operand {
  if (text === '') refuse('has no value; for empty text, write ""')
  if (/^["']/.test(text)) {
    const inner = /^'([^']*)'$|^"((?:[^"\\]|\\.)*)"$/s.exec(text) ?? refuse('has unbalanced quotes')
    return { text: inner[1] ?? inner[2].replace(/\\(["\\])/g, '$1'), literal: true }
  }
  if (/(\s(and|or)\s|&&|\|\||,\s)\s*[\w$.]+\s*(!=|[=<>~])/i.test(text)) {
    refuse('has two tests; give each as a filter of its own, or put the value in quotes')
  }
  const number = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) ? +text : undefined
  return { text, literal: false, number, instant: readInstant(text) }
}

function equals(value: Scalar, operand: Operand): boolean {
  if (typeof value === 'string') {
    return value === operand.text || (operand.instant !== undefined && readDate(value) === operand.instant)
  }
  if (typeof value === 'number') return value === operand.number
  return value !== undefined && !operand.literal && String(value) === operand.text
}

/** NaN, which fails every comparison, where the two are not of one kind. */
function order(value: Scalar, { text, literal, number, instant }: Operand): number {
  if (typeof value === 'number') return value - (number ?? NaN)
  if (typeof value !== 'string') return NaN
  if (literal) return compareKeys(value, text)
  const date = readDate(value)
  if (date !== undefined) return date - (instant ?? NaN)
  return number === undefined && instant === undefined ? compareKeys(value, text) : NaN
}
