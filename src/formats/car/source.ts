import { Car, PREFETCH } from '../../atproto/car/car.js'
import type { Commit } from '../../atproto/commit.js'
import type { Fault, Gap } from '../../atproto/fault.js'
import { findRecord } from '../../atproto/mst/reader.js'
import { isTid } from '../../atproto/tid.js'
import { at, RepobaseError } from '../../base/errors.js'
import { type Facts, type RepoEntry } from '../../repo/entry.js'
import { SortedEntries } from '../../repo/sorted-entries.js'
import type { EntryRange, Head } from '../../repo/source.js'
import { firstFew } from '../../base/wording.js'
import { type CarContent, checkCar, findCommit } from './check.js'
import type { Snapshot, SnapshotOptions } from '../snapshot.js'

/** A CAR that is refused for its faults, all of which are here. */
export class DamagedCar extends RepobaseError {
  readonly faults: readonly Fault[]

  constructor(name: string, faults: readonly Fault[], hasCommit: boolean) {
    const shown = faults.slice(0, 2).map(({ place, message }) => `${place}: ${message}`)
    const message = `${name} is damaged: ${firstFew(shown, faults.length, '; ')}`
    if (hasCommit) super('damaged', message, { reason: 'salvageable' })
    else super('damaged', `${message}\nwithout its commit nothing in it can be proven; download it again`)
    this.faults = faults
  }
}

export class CarSource implements Snapshot {
  readonly name: string
  readonly kind: 'car' | 'pds'
  readonly car: Car
  readonly commit: Commit
  readonly notes = []
  readonly #salvage: boolean
  readonly #lazy: boolean
  readonly #facts: Facts
  #checked: { content: CarContent; entries: SortedEntries } | undefined

  constructor(
    name: string,
    kind: 'car' | 'pds',
    bytes: Buffer,
    { salvage = false, lazy = false }: SnapshotOptions,
  ) {
    this.name = name
    this.kind = kind
    this.car = at(name, () => new Car(bytes, !lazy))
    const commit = at(name, () => findCommit(this.car))
    if ('kind' in commit) {
      const faults = this.car.fault ? [this.car.fault, commit] : [commit]
      throw new DamagedCar(name, faults, false)
    }
    this.commit = commit
    this.#salvage = salvage
    this.#lazy = lazy
    this.#facts = { edit: 0, seen: commit.rev && isTid(commit.rev) ? commit.rev : null, base: null }
    if (!lazy || this.car.fault) this.#check()
  }

  get head(): Head {
    return { did: this.commit.did, rev: this.#facts.seen, commit: this.commit.bytes }
  }

  async gaps(): Promise<Gap[]> {
    return this.#salvage ? this.content.gaps : []
  }

  get signed(): 'complete' | 'partial' {
    return this.faults.length > 0 ? 'partial' : 'complete'
  }

  /** Without salvage, any fault is thrown by the first read that meets it. */
  get faults(): readonly Fault[] {
    return this.#salvage ? this.content.faults : []
  }

  get size(): number {
    return this.content.keys.length
  }

  get content(): CarContent {
    return this.#check().content
  }

  get isChecked(): boolean {
    return this.#checked !== undefined
  }

  async get(keys: readonly string[]): Promise<RepoEntry[]> {
    const blocks =
      this.#checked || this.#salvage
        ? [undefined]
        : keys.map((key) => findRecord(this.car, this.commit.data, key))
    if (blocks.includes(undefined)) return this.#check().entries.get(keys)
    return keys.flatMap((key, index) => (blocks[index] === null ? [] : this.#entry(key, blocks[index]!)))
  }

  pages(range?: EntryRange): AsyncGenerator<RepoEntry[]> {
    return this.#check().entries.pages(range)
  }

  entriesOf({ keys, blocks }: CarContent): SortedEntries {
    return new SortedEntries(keys, (index, key) => {
      if (index % PREFETCH === 0) this.car.prefetch(blocks.subarray(index, index + PREFETCH))
      return this.#entry(key, blocks[index])
    })
  }

  #entry(key: string, block: number): RepoEntry {
    return new CarEntry(key, this.#facts, this.car, block)
  }

  #check(): { content: CarContent; entries: SortedEntries } {
    if (this.#checked) return this.#checked
    if (this.#lazy) this.car.hashAhead()
    const content = checkCar(this.car, this.commit)
    if (content.faults.length > 0 && !this.#salvage) {
      throw new DamagedCar(this.name, content.faults, true)
    }
    return (this.#checked = { content, entries: this.entriesOf(content) })
  }
}

class CarEntry implements RepoEntry {
  key: string
  bytes: Buffer
  facts: Facts
  expiresAt = null
  version = null
  updatedAt = null
  readonly #car: Car
  readonly #block: number

  constructor(key: string, facts: Facts, car: Car, block: number) {
    this.key = key
    this.bytes = car.content(block)
    this.facts = facts
    this.#car = car
    this.#block = block
  }

  get cid(): string {
    return this.#car.cidAt(this.#car.cids[this.#block])
  }
}
