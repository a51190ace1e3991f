import { containsText, FieldPath, type Scalar } from '../../atproto/value/fields.js'
import { RepobaseError } from '../../base/errors.js'
import { compareKeys } from '../../base/key-order.js'
import { isoTime, parseMoment, readInstant } from '../../base/time.js'
import { quoted } from '../../base/wording.js'
import type { LiveEntry } from '../entry.js'
import { readDate, recordTime } from './dates.js'

/** A record must pass all of these. */
export interface Filters {
  /** Each is `PATH OP VALUE`, or a bare path to test presence. */
  where?: readonly string[]
  /** Text that one of the record's strings contains. */
  grep?: string | readonly string[]
  /** A date, or an age such as `30d`; by `createdAt`, else the rkey's TID. `until` is exclusive. */
  since?: string
  until?: string
}

export type Filter = (entry: LiveEntry) => boolean

/** Undefined if no filter is given. One that is empty or mistyped is an error, so it matches nothing. */
export function compileFilters(
  { where = [], grep = [], since, until }: Filters,
  now = Date.now(),
): Filter | undefined {
  const tests = [...[grep].flat().map(compileGrep), ...[where].flat().map(compileWhere)]
  if (since !== undefined || until !== undefined) {
    const from = since === undefined ? -Infinity : parseMoment(since, now)
    const to = until === undefined ? Infinity : parseMoment(until, now)
    if (from >= to) throw new RepobaseError('usage', `since (${since}) must be earlier than until (${until})`)
    tests.push((entry) => {
      const time = recordTime(entry, now)
      return time !== undefined && time >= from && time < to
    })
  }
  return tests.length < 2 ? tests.at(0) : (entry) => tests.every((test) => test(entry))
}

/** Turns ages into the dates that they mean at `now`, so that a later run selects by the same cutoffs. */
export function withFixedDates<F extends Filters>(filters: F, now: number): F {
  const fixed = (when: string | undefined): string | undefined =>
    when === undefined || readInstant(when.trim()) !== undefined ? when : isoTime(parseMoment(when, now))
  return { ...filters, since: fixed(filters.since), until: fixed(filters.until) }
}

export function describeFilters({ where = [], grep = [], since, until }: Filters): string {
  return Object.entries({ where, grep, since, until })
    .flatMap(([name, values]) => [values ?? []].flat().map((value) => ` --${name} '${value}'`))
    .join('')
}

function compileGrep(text: string): Filter {
  if (text === '') throw new RepobaseError('usage', 'the text to grep for is empty')
  const bytes = Buffer.from(text)
  return (entry) => containsText(entry.bytes, bytes)
}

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

function compileWhere(filter: string): Filter {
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
    return (entry) =>
      path.values(entry.bytes).some((value) => typeof value === 'string' && value.includes(operand.text))
  }
  if (operator in ORDERS) {
    if (
      !operand.literal &&
      operand.instant === undefined &&
      (/^\d+[-/.]\d+[-/.]/.test(text) || name.endsWith('At'))
    ) {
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
