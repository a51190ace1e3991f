// How the entries of two replicas meet at one key.

import {
  cidOfEntry,
  isLive,
  isTakenBack,
  newEntry,
  NONE,
  type RepoEntry,
  sameContent,
  sameFacts,
  upstreamCid,
} from '../entry.js'
import { type Head, knownAt } from '../source.js'

export interface Replica {
  head: Head
  proven: boolean
  /** Whether a key that it lacks is known to have been absent at its floor. */
  provesAbsence: boolean
}

/** A copy of the upstream, with no edit pending. */
function isCopy({ facts }: RepoEntry): boolean {
  return facts.base === null && facts.seen !== null
}

/** Says only what the upstream held, so later news of that outranks it. */
function followsUpstream(entry: RepoEntry): boolean {
  return isCopy(entry) || (isLive(entry) && isTakenBack(entry))
}

/** Whether a copy wins over an entry that is no copy, whenever that was edited. */
function overrules(copy: RepoEntry, entry: RepoEntry, isAsRecent: boolean): boolean {
  // The upstream has a record which was put with no knowledge of it.
  if (sameContent(copy, entry)) return isLive(entry) && entry.facts.seen === null
  // The upstream has moved on from what an edit was taken back to.
  return isAsRecent && isTakenBack(entry)
}

/** The rule of one merge. Neither side has scratch here. */
export class Meeting {
  /** The keys that the resulting floor does not vouch for. */
  readonly behind: Set<string>
  readonly #ours: Replica
  readonly #theirs: Replica
  readonly #floor: string

  /** `floor` is the one that the repo has afterwards. */
  constructor(ours: Replica, theirs: Replica, floor: string | null) {
    this.#ours = ours
    this.#theirs = theirs
    this.#floor = floor ?? ''
    this.behind = new Set(ours.head.behind)
    if (theirs.provesAbsence) for (const key of theirs.head.behind ?? []) this.behind.add(key)
  }

  meet(key: string, ours: RepoEntry | undefined, theirs: RepoEntry | undefined): RepoEntry | undefined {
    const ourRev = knownAt(this.#ours.head, key, ours)
    const theirRev = knownAt(this.#theirs.head, key, theirs)
    if (ours && theirs) return this.#ofBoth(ours, theirs, ourRev, theirRev)
    if (ours) return this.#oursAlone(ours, ourRev, theirRev)
    return theirs && this.#theirsAlone(theirs, ourRev, theirRev)
  }

  #ofBoth(ours: RepoEntry, theirs: RepoEntry, ourRev: string, theirRev: string): RepoEntry {
    let takesTheirs: boolean
    if (isCopy(ours) && isCopy(theirs)) {
      takesTheirs = ourRev === theirRev ? this.#breaksTie(ours, theirs) : theirRev > ourRev
    } else {
      takesTheirs = isCopy(theirs)
      const givesWay = takesTheirs
        ? overrules(theirs, ours, theirRev >= ourRev)
        : isCopy(ours) && overrules(ours, theirs, ourRev >= theirRev)
      if (!givesWay) return this.#byEdit(ours, theirs, ourRev, theirRev)
    }
    const edit = Math.max(ours.facts.edit, theirs.facts.edit)
    return takesTheirs ? this.#copy(theirs, edit, theirRev, ours) : this.#copy(ours, edit, ourRev, ours)
  }

  #oursAlone(ours: RepoEntry, ourRev: string, theirRev: string): RepoEntry {
    const isGone = this.#theirs.provesAbsence && theirRev > ourRev
    if (isGone && followsUpstream(ours)) return this.#tombstone(ours, theirRev, ours)
    return isCopy(ours) ? this.#copy(ours, ours.facts.edit, ourRev, ours) : ours
  }

  #theirsAlone(theirs: RepoEntry, ourRev: string, theirRev: string): RepoEntry | undefined {
    if (!isCopy(theirs)) {
      const isGone = this.#ours.provesAbsence && ourRev > theirRev && followsUpstream(theirs)
      return isGone ? this.#tombstone(theirs, ourRev) : newEntry(theirs.key, theirs.bytes, theirs.facts)
    }
    const mendsOurs = theirRev === ourRev && this.#theirs.proven && !this.#ours.proven
    if (theirRev > ourRev || mendsOurs) return this.#copy(theirs, theirs.facts.edit, theirRev)
    // The tombstone carries their `edit` on, or a third replica's older edit would bring the record back.
    return !isLive(theirs) || this.#ours.provesAbsence ? this.#tombstone(theirs, ourRev) : undefined
  }

  /** Whether theirs wins, of two copies as of one rev. They differ only if one was tampered with. */
  #breaksTie(ours: RepoEntry, theirs: RepoEntry): boolean {
    const { proven } = this.#theirs
    return proven === this.#ours.proven || sameContent(ours, theirs) ? isLater(theirs, ours) : proven
  }

  #byEdit(ours: RepoEntry, theirs: RepoEntry, ourRev: string, theirRev: string): RepoEntry {
    const takesTheirs = wasMadeOn(theirs, ours) || (!wasMadeOn(ours, theirs) && isLater(theirs, ours))
    const [winner, loser] = takesTheirs ? [theirs, ours] : [ours, theirs]
    const { key, bytes, facts } = winner
    if (isCopy(winner)) return this.#copy(winner, facts.edit, takesTheirs ? theirRev : ourRev, ours)
    // Should this edit's tombstone be compacted away, the key's absence would say nothing of the upstream.
    if (facts.base === NONE && upstreamCid(loser) !== NONE) this.behind.add(key)
    // An edit outranks what it was made on, whatever the two clocks said.
    const isEarly = wasMadeOn(winner, loser) && facts.edit <= loser.facts.edit
    if (isEarly) return newEntry(key, bytes, { ...facts, edit: loser.facts.edit + 1 })
    return takesTheirs ? newEntry(key, bytes, facts) : ours
  }

  #tombstone({ key, bytes, facts }: RepoEntry, rev: string, ours?: RepoEntry): RepoEntry {
    return this.#copy(newEntry(key, null, bytes ? { ...facts, seen: rev } : facts), facts.edit, rev, ours)
  }

  /** The entry for content that was upstream's at `rev`. That is `ours` itself, where it already says so. */
  #copy(entry: RepoEntry, edit: number, rev: string, ours?: RepoEntry): RepoEntry {
    const { key, bytes, facts } = entry
    if (rev < this.#floor) this.behind.add(key)
    else this.behind.delete(key)
    const seen = rev === this.#floor ? facts.seen : rev
    const isSame = ours?.facts.base === null && ours.facts.edit === edit && sameContent(ours, entry)
    if (isSame && (ours.facts.seen === seen || rev === this.#floor)) return ours
    const copied = { edit, seen, base: null }
    return newEntry(key, bytes, sameFacts(facts, copied) ? facts : copied)
  }
}

/** Whether an edit was made by someone who already knew this copy's state of the upstream. */
function wasMadeOn({ facts }: RepoEntry, copy: RepoEntry): boolean {
  return facts.base !== null && facts.edit > 0 && isCopy(copy) && (facts.seen ?? '') >= copy.facts.seen!
}

/** A total order by (edit, seen, tombstone, CID, base), so replicas converge whatever the order of merges. */
function isLater(a: RepoEntry, b: RepoEntry): boolean {
  if (a.facts.edit !== b.facts.edit) return a.facts.edit > b.facts.edit
  if (a.facts.seen !== b.facts.seen) return (a.facts.seen ?? '') > (b.facts.seen ?? '')
  if (!sameContent(a, b)) return !a.bytes || (b.bytes !== null && cidOfEntry(a) > cidOfEntry(b))
  return (a.facts.base ?? '') > (b.facts.base ?? '')
}
