import type { Fault } from '../atproto/fault.js'
import { RepobaseError } from '../base/errors.js'
import { compareKeys } from '../base/key-order.js'
import type { RepoEntry } from '../repo/entry.js'
import { SortedEntries } from '../repo/sorted-entries.js'
import { NO_HEAD, type Source } from '../repo/source.js'

export interface ReadOptions {
  /** Takes what can be proven from a damaged CAR, which is otherwise refused whole. */
  salvage?: boolean
  /** The account to take from a file that has several. */
  did?: string
  /** Puts off checking a CAR until it is listed, for callers who need only part of its tree. */
  lazy?: boolean
  /** Looks at each record of a CAR as its hash is checked, which saves `verify` a pass. */
  willVerify?: boolean
}

/** A file or a folder that has been opened. */
export interface Snapshot extends Source {
  readonly size: number
  readonly faults: readonly Fault[]
  readonly notes: readonly string[]
  /** Frees a large file that is read in place. Otherwise that waits for the garbage collector. */
  close?(): void
}

export interface Placed {
  entry: RepoEntry
  /** Made only when there is something to say. */
  place: () => string
}

/** An unsigned snapshot of entries in any order. Two with one key are refused, as neither is surely meant. */
export function unsignedSnapshot(
  name: string,
  kind: string,
  did: string | null,
  placed: Placed[],
  notes: string[],
): Snapshot {
  placed.sort((a, b) => compareKeys(a.entry.key, b.entry.key))
  let rev: string | null = null
  const entries = placed.map(({ entry, place }, index) => {
    if (placed[index - 1]?.entry.key === entry.key) {
      throw new RepobaseError(
        'invalid_input',
        `${place()}: duplicate key ${entry.key}, which is also at ${placed[index - 1].place()}`,
      )
    }
    if ((entry.facts.seen ?? '') > (rev ?? '')) rev = entry.facts.seen
    return entry
  })
  const { get, pages } = new SortedEntries(
    entries.map((entry) => entry.key),
    (index) => entries[index],
  )
  return { name, kind, head: { ...NO_HEAD, did, rev }, size: entries.length, faults: [], notes, get, pages }
}
