import { rkeyTime } from '../../atproto/tid.js'
import { FieldPath } from '../../atproto/value/fields.js'
import { readInstant } from '../../base/time.js'
import type { LiveEntry } from '../entry.js'

const CREATED_AT = new FieldPath(['createdAt'])

/** When a record was made, by its own word or else by its rkey. */
export function recordTime(
  { key, bytes }: Pick<LiveEntry, 'key' | 'bytes'>,
  now: number,
): number | undefined {
  return timeFrom(CREATED_AT.values(bytes)[0], key.slice(key.indexOf('/') + 1), now)
}

/** The same for a record that is already decoded. */
export function timeFrom(createdAt: unknown, rkey: string, now: number): number | undefined {
  const stated = typeof createdAt === 'string' ? readDate(createdAt) : undefined
  return stated ?? rkeyTime(rkey, now)
}

/** Text counts as a date from the day down: "2024" and "2024.1" may well be something else. */
export function readDate(text: string): number | undefined {
  return /^\d{4}([-/])\d\d?\1\d/.test(text) ? readInstant(text) : undefined
}
