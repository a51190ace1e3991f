import { RepobaseError } from './errors.js'

/** Milliseconds since 1970, as `Date.now` gives them. */
export type Clock = () => number

export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR

const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY }
const TERM = /(\d+(?:\.\d+)?) *(ms|[smhdw]) */g

/** `90s`, `1h30m`, `7d` or bare seconds, in milliseconds. */
export function parseDuration(text: string): number {
  const duration = readDuration(/^\s*[\d.]+\s*$/.test(text) ? `${text.trim()}s` : text)
  if (duration !== undefined) return duration
  throw new RepobaseError('usage', `"${text}" is not a duration; write it like 90s, 15m, 1h30m or 7d`)
}

function readDuration(text: string): number | undefined {
  // A capital M stays unknown: it means months to some and minutes to others.
  const terms = text.trim().replace(/[SHDW]/g, (unit) => unit.toLowerCase())
  if (terms === '' || terms.replace(TERM, '') !== '') return undefined
  const total = [...terms.matchAll(TERM)].reduce((sum, [, count, unit]) => sum + +count * UNITS[unit], 0)
  return total <= 1000 * 365 * DAY ? Math.ceil(total) : undefined
}

const DATE =
  /^(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?)(?:[t ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?)?)?)?$/i

/** A year-first date or datetime, in UTC unless it has an offset. Keeps fractions of a millisecond. */
export function readInstant(text: string): number | undefined {
  const match = DATE.exec(text)
  if (!match) return undefined
  const [, year, month = 1, day = 1, hour = 0, minute = 0, second = 0, sign, hours = 0, minutes = 0] = match
  // Date.UTC reads the years 0 to 99 as 1900 to 1999; the calendar repeats every 146,097 days.
  const midnight = Date.UTC(+year + 400, +month - 1, +day)
  const real = +day >= 1 && +month >= 1 && +month <= 12 && midnight < Date.UTC(+year + 400, +month)
  if (!real || +hour > 23 || +minute > 59 || +second >= 61 || +hours > 23 || +minutes > 59) return undefined
  const offset = (sign === '-' ? -1 : 1) * (+hours * HOUR + +minutes * MINUTE)
  return midnight - 146_097 * DAY + +hour * HOUR + +minute * MINUTE - offset + +second * SECOND
}

/** A date, or an age such as `30d` counted back from `now`. */
export function parseMoment(text: string, now: number): number {
  const age = readDuration(text)
  const moment = age === undefined ? readInstant(text.trim()) : now - age
  if (moment !== undefined) return moment
  const cause = /^\s*\d\d?[-/.]\d\d?[-/.]/.test(text) ? 'could be day-first or month-first' : 'is not a date'
  throw new RepobaseError(
    'usage',
    `"${text}" ${cause}; write 2024-01-31, 2024-01-31T09:00+09:00 or an age such as 30d`,
  )
}

let lastIso = { time: NaN, text: '' }

/** Entries written together share their time, and formatting it is slow, so the last one is kept. */
export function isoTime(time: number): string {
  if (time !== lastIso.time) lastIso = { time, text: new Date(time).toISOString() }
  return lastIso.text
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds))
}
