import { tidTime } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import type { Change } from '../change.js'
import {
  isLive,
  newEntry,
  NO_FACTS,
  NONE,
  type RepoEntry,
  scratchOver,
  upstreamCid,
  withoutScratch,
} from '../entry.js'
import { type Head, knownAt } from '../source.js'

/** The rule for a local write, at one moment of one repo. */
export class Editor {
  readonly now: number
  readonly #earliest: number
  readonly #head: Pick<Head, 'floor' | 'behind'>
  #facts = NO_FACTS

  constructor(now: number, head: Pick<Head, 'rev' | 'floor' | 'behind'>) {
    this.#head = head
    this.now = now
    this.#earliest = Math.max(now, (tidTime(head.rev) ?? 0) + 1)
  }

  /** Later than everything that this replica knows of the key, whatever its clock says. */
  nextEdit(before: RepoEntry | undefined): number {
    return Math.max(this.#earliest, (before?.facts.edit ?? 0) + 1)
  }

  /** Null `bytes` make a tombstone. */
  edit(
    key: string,
    before: RepoEntry | undefined,
    bytes: Buffer | null,
    expiresAt: number | null = null,
  ): Change {
    const lasting = withoutScratch(before)
    const base = upstreamCid(lasting)
    if (expiresAt !== null && base !== NONE) {
      throw new RepobaseError(
        'conflict',
        `${key} is in the imported snapshot, so it cannot take a TTL: it would vanish without a tombstone; use another rkey`,
      )
    }
    if (expiresAt !== null && lasting) {
      // Replicas may have the record that scratch replaces, so it is deleted as any other.
      const tombstone = isLive(lasting) ? this.edit(key, lasting, null).after! : lasting
      return { key, before, after: scratchOver(tombstone, bytes, expiresAt) }
    }
    const edit = this.nextEdit(before)
    const seen = knownAt(this.#head, key, before) || null
    // Entries that share one object of facts have it encoded and bound only once.
    const last = this.#facts
    if (edit !== last.edit || seen !== last.seen || base !== last.base) this.#facts = { edit, seen, base }
    return { key, before, after: newEntry(key, bytes, this.#facts, expiresAt) }
  }
}
