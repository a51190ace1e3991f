import { RepobaseError } from './errors.js'

/** Milliseconds since 1970, as `Date.now` gives them. */
export type Clock = () => number

export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR
/** A timer that is set for longer fires at once. */
export const LONGEST_TIMER = 2 ** 31 - 1

const UNITS: Record<string, number> = {
  ms: 1,
  s: SECOND,
  m: MINUTE,
  min: MINUTE,
  h: HOUR,
  d: DAY,
  w: 7 * DAY,
}
const MONTHS: Record<string, number> = { mo: 1, y: 12 }
const TERM = /(\d+(?:\.\d+)?) *(ms|min|mo|[smhdwy]) */g
const LONGEST = { months: 1000 * 12, milliseconds: 1000 * 365 * DAY }

/** A length of time. Months are apart, since their length depends on where they start. */
interface Age {
  months: number
  milliseconds: number
}

/** `90s`, `1h30m`, `7d` or bare seconds, in milliseconds. */
export function parseDuration(text: string): number {
  const age = readAge(/^\s*[\d.]+\s*$/.test(text) ? `${text.trim()}s` : text)
  if (age?.months === 0) return age.milliseconds
  throw new RepobaseError('usage', `"${text}" is not a duration; write it like 90s, 15m, 1h30m or 7d`)
}

function readAge(text: string): Age | undefined {
  // A capital M stays unknown: it means months to some and minutes to others.
  const terms = text.trim().replace(/[SHDWY]|M(IN|in|O|o)/g, (unit) => unit.toLowerCase())
  if (terms === '' || terms.replace(TERM, '') !== '') return undefined
  let months = 0
  let milliseconds = 0
  for (const [, count, unit] of terms.matchAll(TERM)) {
    if (unit in MONTHS) months += +count * MONTHS[unit]
    else milliseconds += +count * UNITS[unit]
  }
  const fits = Number.isInteger(months) && months <= LONGEST.months && milliseconds <= LONGEST.milliseconds
  return fits ? { months, milliseconds: Math.ceil(milliseconds) } : undefined
}

/** The same day and time of an earlier month, or that month's last day if it is shorter. */
function monthsBefore(time: number, months: number): number {
  const date = new Date(time)
  const day = date.getUTCDate()
  // Day 0 of a month is the last day of the one before.
  date.setUTCMonth(date.getUTCMonth() - months + 1, 0)
  return date.setUTCDate(Math.min(day, date.getUTCDate()))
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

/** The number in an age that does not say what it counts: a bare one that is no year, or a lone `m`. */
function unclearCount(text: string): string | undefined {
  if (/^\d+(\.\d+)?$/.test(text)) return +text >= 1970 && +text < 2100 ? undefined : text
  // Beside hours or seconds, as in 1h30m, it can only be minutes.
  return /\d *[hs]/i.test(text) ? undefined : /([\d.]+) *m(?![a-z])/i.exec(text)?.[1]
}

/** A date, or an age such as `30d` counted back from `now`. */
export function parseMoment(text: string, now: number): number {
  const count = unclearCount(text.trim())
  if (count !== undefined) {
    throw new RepobaseError(
      'usage',
      `"${text}" is not a clear age; write ${count}min for minutes, ${count}d for days or ${count}mo for months`,
    )
  }
  const age = readAge(text)
  const moment = age ? monthsBefore(now, age.months) - age.milliseconds : readInstant(text.trim())
  if (moment !== undefined) return moment
  const cause = /^\s*\d\d?[-/.]\d\d?[-/.]/.test(text) ? 'could be day-first or month-first' : 'is not a date'
  throw new RepobaseError(
    'usage',
    `"${text}" ${cause}; write 2024-01-31, 2024-01-31T09:00+09:00 or an age such as 30d`,
  )
}

/** A cutoff for a person to read: the day, and the time of it unless that is midnight. */
export function formatMoment(time: number): string {
  return `${isoTime(time).slice(0, 19).replace('T', ' ')} UTC`.replace(' 00:00:00 UTC', '')
}

export function isoTime(time: number): string {
  return new Date(time).toISOString()
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds))
}
