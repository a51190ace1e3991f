import { decodeRecord, type JsonObject } from '../atproto/value/decode.js'
import { RepobaseError } from '../base/errors.js'
import { Kv } from '../kv/kv.js'
import type { ReadTransaction } from '../kv/transaction.js'
import type { KvStore } from '../kv/types.js'
import { inPages } from '../base/pages.js'
import { firstFew } from '../base/wording.js'
import { Batch, type Conditions, type RecordWrite } from './write/batch.js'
import { type ChangeOptions, ChangeSet, type ChangeSummary } from './write/change-set.js'
import { type Change, countChanges } from './change.js'
import { fromKv, isLive, type RepoEntry } from './entry.js'
import { collectionPrefix, type RecordId, recordKey, splitKey, withId } from './keys.js'
import { overClient, overStateBase, type PlainStore, type StateBase, unsupported } from './substrate/state-base.js'
import { holdsKeys, NoRepo } from './substrate/presence.js'
import type { Checks } from './write/record-checks.js'
import { decodeState, STATE_KEY } from './state.js'
import { type Opening, RepoView } from './view.js'

export interface RepoRecord extends RecordId {
  record: JsonObject
}

export interface ApplyResult extends ChangeSummary {
  /** One for each key, in the order of its first write. */
  changes: Change[]
}

/** The records of one repo: one namespace of a KV, or any injected StateBase. */
export class RepoBase {
  readonly #store: Kv | PlainStore
  readonly #create: boolean
  /** The DID that the caller expects the store to have, and the one that the last transaction found. */
  #claimed: string | null
  #stored: string | null = null

  /** With `create: false`, a namespace that was never written is `no_store`, not an empty repo. */
  constructor(
    store: KvStore | StateBase,
    { did = null, create = true }: { did?: string | null; create?: boolean } = {},
  ) {
    if (store instanceof Kv) checkCanHoldRepo(store)
    this.#store = store instanceof Kv ? store : isClient(store) ? overClient(store) : overStateBase(store)
    this.#claimed = did
    this.#create = create
  }

  /** A repo that has none takes this one with its next write. Every transaction brings it up to date. */
  get did(): string | null {
    return this.#stored ?? this.#claimed
  }

  set did(did: string | null) {
    if (this.#stored && did !== this.#stored) throw otherDid(this.#stored, did)
    this.#claimed = did
  }

  /** Stores the record as it is, unless `validate` or `lexicons` ask for checks. */
  async putRecord(
    collection: string,
    rkey: string,
    record: object,
    { lexicons, validate = lexicons !== undefined, ...options }: Conditions & Checks & { ttl?: number } = {},
  ): Promise<RecordId> {
    await this.apply([{ ...options, action: 'put', collection, rkey, record }], { validate, lexicons })
    return { collection, rkey }
  }

  /** Writes a tombstone, also for a key never seen. */
  async deleteRecord(collection: string, rkey: string, conditions: Conditions = {}): Promise<RecordId> {
    await this.apply([{ ...conditions, action: 'delete', collection, rkey }])
    return { collection, rkey }
  }

  /** Null if the record is absent or deleted. One that JSON cannot show is `{$bytes, $reason}`. */
  async getRecord(collection: string, rkey: string): Promise<JsonObject | null> {
    const entry = await this.getEntry(collection, rkey)
    return isLive(entry) ? decodeRecord(entry.bytes) : null
  }

  /** The record's bytes or its tombstone, with the version for a conditional write. */
  async getEntry(collection: string, rkey: string): Promise<RepoEntry | undefined> {
    const key = recordKey(collection, rkey)
    if (!splitKey(key)) return undefined
    return this.#store instanceof Kv ? fromKv(await this.#store.get(key)) : this.#store.get(key)
  }

  /** All at once, in key order; `queryRecords` streams. `now` prefers a StateBase's `listNow`. */
  async listRecords(collection: string | null = null, { now = false } = {}): Promise<RepoRecord[]> {
    const prefix = collection ? collectionPrefix(collection) : ''
    const records: RepoRecord[] = []
    const collect = (entries: RepoEntry[]): void => {
      for (const { key, bytes } of entries) {
        if (bytes) records.push(withId(key, { record: decodeRecord(bytes) }))
      }
    }
    if (!(this.#store instanceof Kv)) collect(await this.#store.list(prefix, now))
    else {
      await this.read(async (view) => {
        for await (const page of view.pages({ prefix, only: 'records' })) collect(page)
      })
    }
    return records
  }

  /** `{collection: {rkey: record}}` */
  async snapshot(): Promise<Record<string, Record<string, JsonObject>>> {
    type Records = Record<string, JsonObject>
    // While an object has no prototype, `__proto__` and `constructor` are keys like any other.
    const collections = Object.create(null) as Record<string, Records>
    for (const { collection, rkey, record } of await this.listRecords()) {
      collections[collection] ??= Object.create(null) as Records
      collections[collection][rkey] = record
    }
    for (const object of [collections, ...Object.values(collections)]) {
      Object.setPrototypeOf(object, Object.prototype)
    }
    return collections
  }

  /** Makes all of the writes or none. Records are checked as a PDS would, unless `validate` is false. */
  async apply(
    writes: Batch | readonly RecordWrite[],
    options: Checks & ChangeOptions = {},
  ): Promise<ApplyResult> {
    const batch = writes instanceof Batch ? writes : new Batch(writes, options)
    const { steps } = batch
    if (!(this.#store instanceof Kv)) {
      if (steps.length !== 1 || options.dryRun) throw unsupported('a batch or a dry run')
      const change = await this.#store.write(batch, this.did)
      return { ...countChanges([change]), basis: 0, changes: [change] }
    }
    let changes: Change[] = []
    const summary = await this.change(options, async (set) => {
      const keys = steps.map((step) => step.key)
      const action = steps.every((step) => step.action === steps[0].action) ? steps.at(0)?.action : 'apply'
      set.logAs({ kind: 'edit', command: `${action} ${firstFew(keys)}` })
      set.establish()
      changes = batch.plan(await set.lookUp(keys), set.editor, set.head.did)
      for (const page of inPages(changes)) await set.write(page)
    })
    return { ...summary, changes }
  }

  /** Gives `work` one consistent view of the repo. Messages call it `name`. */
  async read<T>(work: (view: RepoView) => Promise<T>, name?: string): Promise<T> {
    const run = async (kv: ReadTransaction): Promise<T> =>
      work(new RepoView(name ?? `the namespace ${this.kv.name}`, kv, await this.#open(kv, name)))
    return this.#explained(this.kv.read(run))
  }

  /** Runs `work` as one atomic change set. Import, merge, undo and bulk edits are built on this. */
  async change(options: ChangeOptions, work: (set: ChangeSet) => Promise<void>): Promise<ChangeSummary> {
    const claimed = this.#claimed
    const run = async (kv: ReadTransaction): Promise<[ChangeSummary, string | null]> => {
      const set = new ChangeSet(this.kv.name, kv, await this.#open(kv), options)
      set.state.upstream = { ...set.head, did: this.did }
      await set.begin()
      await work(set)
      return [await set.finish(), set.head.did]
    }
    const [summary, did] = await this.#explained(options.dryRun ? this.kv.read(run) : this.kv.write(run))
    if (options.dryRun) return summary
    this.#stored = did
    // A change may replace the DID, but not one that was assigned while it ran.
    if (claimed && claimed === this.#claimed) this.#claimed = did
    return summary
  }

  /** The KV underneath. Throws `unsupported` over a StateBase or a server. */
  get kv(): Kv {
    if (this.#store instanceof Kv) return this.#store
    throw unsupported('this operation')
  }

  async #open(kv: ReadTransaction, store?: string): Promise<Opening> {
    const stored = await kv.get(STATE_KEY)
    const absence = stored || (await holdsKeys(kv)) ? undefined : new NoRepo(this.kv, store)
    if (absence && !this.#create) throw absence
    const state = decodeState(stored)
    const { did } = state.upstream
    if (did && this.#claimed && did !== this.#claimed) throw otherDid(did, this.#claimed)
    this.#stored = did
    return { state, stateVersion: stored?.version, absence }
  }

  async #explained<T>(transaction: Promise<T>): Promise<T> {
    try {
      return await transaction
    } catch (error) {
      throw error instanceof NoRepo && error.kv === this.kv ? await error.withNamespaces() : error
    }
  }
}

function otherDid(stored: string, claimed: string | null): RepobaseError {
  return new RepobaseError(
    'conflict',
    `this repo is ${stored}, not ${claimed}; use another namespace or store`,
  )
}

export function checkCanHoldRepo({ name, evicts }: Kv): void {
  if (!evicts) return
  throw new RepobaseError(
    'unsupported',
    `the namespace ${name} has a capacity, and eviction would drop a repo's tombstones`,
  )
}

function isClient(store: KvStore | StateBase): store is KvStore {
  return typeof (store as Partial<KvStore> | null)?.multiGet === 'function' && !('list' in store)
}
