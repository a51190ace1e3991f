import type { CommitEvent } from '../atproto/commit-event.js'
import type { Fault } from '../atproto/fault.js'
import type { Source } from '../repo/source.js'

export interface ReadOptions {
  /** Takes what can be proven from a damaged CAR, or read from a damaged capture. Either is otherwise refused whole. */
  salvage?: boolean
  /** The account to take from a file that has several. */
  did?: string
  /** Opens a file of several accounts too. Its records are then read through `accounts`. */
  each?: boolean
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
  /** The signed commits that its events came in, in the order of the file. */
  commits?(): Iterable<CommitEvent>
  accounts?(): Iterable<Snapshot>
  /** Frees a file that is read in place, or a temporary one. Otherwise that waits for the garbage collector. */
  close?(): void
}
