// How one key follows news of the upstream, be it a signed snapshot or an event.

import { tidTime } from '../../atproto/tid.js'
import { refuse } from '../../base/errors.js'
import { cidOfEntry, isLive, isTakenBack, newEntry, type RepoEntry, sameContent } from '../entry.js'
import { type Head, knownAt } from '../source.js'
import { Editor } from '../write/edit.js'
import type { Rule } from './intake.js'

export type Side = 'ours' | 'theirs'

export class Follower {
  /** Keys that were changed on both sides, and that no preference decides. */
  readonly conflicts: string[] = []
  /** Keys of which the repo knew something later than the snapshot. */
  readonly ahead: string[] = []
  readonly #head: Head
  readonly #now: number
  readonly #prefer: Side | undefined

  constructor(head: Head, now: number, prefer: Side | undefined) {
    this.#head = head
    this.#now = now
    this.#prefer = prefer
  }

  /**
   * A rule that sees a key without `theirs` only where the snapshot proves it absent. A `whole` snapshot
   * becomes the floor, which spares the rows that it confirms. A `current` one outranks any event.
   */
  snapshot(rev: string | null, { whole, current }: { whole: boolean; current: boolean }): Rule {
    return (key, ours, theirs) => {
      if (!ours) return theirs
      const isAhead = rev !== null && (ours.facts.seen ?? '') > rev
      if (isAhead && !current) {
        this.ahead.push(key)
        return ours
      }
      if (whole && !isAhead && ours.facts.base === null && sameContent(ours, theirs)) return ours
      return this.#follow(key, ours, theirs, rev)
    }
  }

  readonly events: Rule = (key, ours, theirs) => {
    const rev = theirs!.facts.seen
    if (rev === null) refuse(`the event of ${key} has neither a rev nor a time to tell how new it is`)
    return rev > knownAt(this.#head, key, ours) ? this.#follow(key, ours, theirs, rev) : ours
  }

  #follow(
    key: string,
    ours: RepoEntry | undefined,
    theirs: RepoEntry | undefined,
    seen: string | null,
  ): RepoEntry {
    const take = (edit: number): RepoEntry => newEntry(key, theirs?.bytes ?? null, { edit, seen, base: null })
    const edit = ours?.facts.edit ?? 0
    if (!ours || !isOutstanding(ours)) {
      // A delete upstream counts as made at its rev, so that it outranks the edits from before it.
      const isDelete = !isLive(theirs) && (!ours || isLive(ours))
      return take(isDelete ? Math.max(edit, tidTime(seen) ?? 0) : edit)
    }
    const upstream = cidOfEntry(theirs)
    // This keeps the delete of a key that upstream lacks as well: a later snapshot must not bring it unasked.
    if (upstream === ours.facts.base) return ours
    if (sameContent(ours, theirs)) return take(edit)

    const decidedAt = new Editor(this.#now, { rev: seen }).nextEdit(ours)
    if (this.#prefer === 'theirs') return take(decidedAt)
    if (this.#prefer === 'ours') return newEntry(key, ours.bytes, { edit: decidedAt, seen, base: upstream })
    this.conflicts.push(key)
    return ours
  }
}

/** A pending entry, unless it is a record that has been edited back to its base. */
function isOutstanding(entry: RepoEntry): boolean {
  return entry.facts.base !== null && !(isLive(entry) && isTakenBack(entry))
}
