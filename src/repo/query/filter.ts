import { type JsonObject, toJson } from '../../atproto/value/decode.js'
import { containsText, matchesText } from '../../atproto/value/fields.js'
import { RepobaseError } from '../../base/errors.js'
import { isoTime, parseMoment, readInstant } from '../../base/time.js'
import { counted } from '../../base/wording.js'
import type { LiveEntry } from '../entry.js'
import { type RecordId, splitKey } from '../keys.js'
import { recordTime } from './dates.js'
import { compileKeepList } from './keep-list.js'
import type { NamedRecord } from './names.js'
import { compileWhere, inAnyCase } from './where.js'

/** A record must pass all of these. */
export interface Filters {
  /** Each is `PATH OP VALUE`, or a bare path to test presence. */
  where?: readonly string[]
  /** Leaves out what each of these would match as a `where`. */
  not?: readonly string[]
  /** Text that one of the record's strings contains. */
  grep?: string | readonly string[]
  /** For `grep`, and for `~` in a test. */
  ignoreCase?: boolean
  /** A date, or an age such as `30d`; by `createdAt`, else the rkey's TID. `until` is exclusive. */
  since?: string
  until?: string
  /** Records to leave out, as `readRecordList` gives them. */
  except?: readonly NamedRecord[]
  /** Any other test. It never sees an odd record, which therefore does not pass. */
  match?: (record: JsonObject, id: RecordId) => boolean
}

export type Filter = (entry: LiveEntry) => boolean

/** Undefined if no filter is given. One that is empty or mistyped is an error, so it matches nothing. */
export function compileFilters(filters: Filters, now = Date.now()): Filter | undefined {
  const { where = [], not = [], grep = [], ignoreCase, since, until, except, match } = filters
  const tests = [
    ...[grep].flat().map((text) => compileGrep(text, ignoreCase)),
    ...[where].flat().map((test) => compileWhere(test, ignoreCase)),
    ...[not].flat().map((test) => negate(compileWhere(test, ignoreCase))),
  ]
  if (since !== undefined || until !== undefined) tests.push(compilePeriod(filters, now))
  if (except) tests.push(negate(compileKeepList(except)))
  if (match) tests.push(compileMatch(match))
  return tests.length < 2 ? tests.at(0) : (entry) => tests.every((test) => test(entry))
}

function negate(test: Filter): Filter {
  return (entry) => !test(entry)
}

function compileGrep(text: string, ignoreCase = false): Filter {
  if (text === '') throw new RepobaseError('usage', 'the text to grep for is empty')
  if (ignoreCase) {
    const pattern = inAnyCase(text)
    return (entry) => matchesText(entry.bytes, pattern)
  }
  const bytes = Buffer.from(text)
  return (entry) => containsText(entry.bytes, bytes)
}

function compilePeriod({ since, until }: Filters, now: number): Filter {
  if ([since, until].some((when) => when !== undefined && typeof when !== 'string')) {
    throw new RepobaseError('usage', 'since and until are text: a date like 2024-01-31, or an age like 30d')
  }
  const from = since === undefined ? -Infinity : parseMoment(since, now)
  const to = until === undefined ? Infinity : parseMoment(until, now)
  if (from >= to) throw new RepobaseError('usage', `since (${since}) must be earlier than until (${until})`)
  return (entry) => {
    const time = recordTime(entry, now)
    return time !== undefined && time >= from && time < to
  }
}

function compileMatch(match: NonNullable<Filters['match']>): Filter {
  return ({ key, bytes }) => {
    const json = toJson(bytes)
    if (typeof json !== 'string') return false
    const verdict: unknown = match(JSON.parse(json) as JsonObject, splitKey(key)!)
    // A promise is truthy, so it would select every record.
    if (verdict instanceof Promise) throw new RepobaseError('usage', 'match must not be asynchronous')
    return Boolean(verdict)
  }
}

/** Turns ages into the dates that they mean at `now`, so that a later run selects by the same cutoffs. */
export function withFixedDates<F extends Filters>(filters: F, now: number): F {
  const fixed = (when: string | undefined): string | undefined =>
    when === undefined || readInstant(when.trim()) !== undefined ? when : isoTime(parseMoment(when, now))
  return { ...filters, since: fixed(filters.since), until: fixed(filters.until) }
}

/** For the log: the filters much as a command line has them. */
export function describeFilters({ where, not, grep, since, until, ...more }: Filters): string {
  const words = Object.entries({ where, not, grep, since, until }).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => `--${name} '${value}'`),
  )
  if (more.ignoreCase) words.push('-i')
  if (more.except) words.push(`--except (${counted(more.except.length, 'record')})`)
  if (more.match) words.push('(by a function)')
  return words.map((word) => ` ${word}`).join('')
}
