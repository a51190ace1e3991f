import { formatTid, isTid } from '../../atproto/tid.js'
import { refuse } from '../../base/errors.js'
import { readInstant } from '../../base/time.js'
import type { Facts } from '../../repo/entry.js'

/** From microseconds or a date. 0 where it is neither. */
export function microsOf(time: unknown): number {
  const micros = typeof time === 'string' ? Math.round((readInstant(time) ?? 0) * 1000) : time
  return typeof micros === 'number' && Number.isSafeInteger(micros) && micros > 0 ? micros : 0
}

/** An event is no edit, and is as new as its rev. For want of one, it is as new as its time. */
export function factsOfEvent(rev: unknown, micros: number): Facts {
  if (rev == null || rev === '') {
    return { edit: 0, seen: micros > 0 ? formatTid(micros, 0) : null, base: null }
  }
  if (typeof rev !== 'string' || !isTid(rev)) refuse(`the rev ${JSON.stringify(rev)} is not a TID`)
  return { edit: 0, seen: rev, base: null }
}
