import { sameContent } from '../../repo/entry.js'
import type { Version } from './sorter.js'

/** What a format makes of a key that comes twice: the version to keep, or undefined to refuse the file. */
export type RepeatRule = (earlier: Version, later: Version) => Version | undefined

/** Neither is surely the one that was meant. */
export const neither: RepeatRule = () => undefined

export const ifSame: RepeatRule = (earlier, later) =>
  sameContent(earlier.entry, later.entry) ? earlier : undefined

/** A capture repeats old events after a reconnect, with new times. So the rev decides, where both have one. */
export const latestEvent: RepeatRule = (earlier, later) => {
  const first = earlier.entry.facts.seen
  const second = later.entry.facts.seen
  if (first === null || second === null) return later
  if (first !== second) return first > second ? earlier : later
  return earlier.time > later.time ? earlier : later
}
