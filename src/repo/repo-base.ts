import { decodeRecord, type JsonObject } from '../atproto/value/decode.js'
import { Kv } from '../kv/kv.js'
import type { KvStore } from '../kv/types.js'
import { cidOfEntry, isLive, type RepoEntry } from './entry.js'
import { collectionPrefix, type RecordId, recordKey, splitKey, withId } from './keys.js'
import { type Query, queryInSteps } from './query/query.js'
import { overClient } from './substrate/client.js'
import { LocalSubstrate } from './substrate/local.js'
import { Owner } from './substrate/owner.js'
import { overStateBase, type StateBase } from './substrate/state-base.js'
import { type ApplyResult, type Substrate, type Transactions, unsupported } from './substrate/substrate.js'
import type { RepoView } from './view.js'
import { Batch, type Conditions, type RecordWrite } from './write/batch.js'
import type { ChangeOptions, ChangeSet, ChangeSummary } from './write/change-set.js'
import type { Checks } from './write/record-checks.js'

export type { ApplyResult }

export interface RepoRecord<T = JsonObject> extends RecordId {
  record: T
}

type WriteOptions = Conditions & ChangeOptions
type PutRecordOptions = WriteOptions & Checks & { ttl?: number }

/** The records of one repo: one namespace of a KV, or any injected StateBase. */
export class RepoBase {
  readonly #owner: Owner
  readonly #substrate: Substrate

  /** With `create: false`, a namespace that was never written is `no_store`, not an empty repo. */
  constructor(
    store: KvStore | StateBase,
    { did = null, create = true }: { did?: string | null; create?: boolean } = {},
  ) {
    this.#owner = new Owner(did)
    this.#substrate = substrateOf(store, this.#owner, create)
  }

  /** A repo that has none takes this one with its next write. Every transaction brings it up to date. */
  get did(): string | null {
    return this.#owner.did
  }

  set did(did: string | null) {
    this.#owner.claim(did)
  }

  /** Stores the record as it is, unless `validate` or `lexicons` ask for checks. */
  async putRecord(
    collection: string,
    rkey: string,
    record: object,
    { lexicons, validate = lexicons !== undefined, ...options }: PutRecordOptions = {},
  ): Promise<RecordId> {
    const write: RecordWrite = { ...options, action: 'put', collection, rkey, record }
    await this.apply([write], { ...options, validate, lexicons })
    return { collection, rkey }
  }

  /** Writes a tombstone, also for a key never seen. */
  async deleteRecord(collection: string, rkey: string, options: WriteOptions = {}): Promise<RecordId> {
    await this.apply([{ ...options, action: 'delete', collection, rkey }], options)
    return { collection, rkey }
  }

  /** Null if the record is absent or deleted. One that JSON cannot show is `{$bytes, $reason}`. */
  async getRecord<T = JsonObject>(collection: string, rkey: string): Promise<T | null> {
    const entry = await this.getEntry(collection, rkey)
    return isLive(entry) ? (decodeRecord(entry.bytes) as T) : null
  }

  /** The record's bytes or its tombstone, with the version for a conditional write. */
  async getEntry(collection: string, rkey: string): Promise<RepoEntry | undefined> {
    const key = recordKey(collection, rkey)
    return splitKey(key) ? this.#substrate.get(key) : undefined
  }

  /** All at once, in key order; `records` streams. `now` prefers a StateBase's `listNow`. */
  async listRecords<T = JsonObject>(
    collection: string | null = null,
    { now = false } = {},
  ): Promise<RepoRecord<T>[]> {
    const prefix = collection ? collectionPrefix(collection) : ''
    const records: RepoRecord<T>[] = []
    const collect = (entries: RepoEntry[]): void => {
      for (const { key, bytes } of entries) {
        if (bytes) records.push(withId(key, { record: decodeRecord(bytes) as T }))
      }
    }
    await this.#substrate.list(prefix, now, collect)
    return records
  }

  /** One at a time, in key order. No transaction is open between them, so the caller may write. */
  async *records<T = JsonObject>(query: Query = {}): AsyncGenerator<RepoRecord<T> & { cid: string }> {
    for await (const page of queryInSteps(this, query)) {
      for (const entry of page) {
        yield withId(entry.key, { cid: cidOfEntry(entry), record: decodeRecord(entry.bytes) as T })
      }
    }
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
    return this.#substrate.apply(batch, options)
  }

  /** Gives `work` one consistent view of the repo. Messages call it `name`. */
  async read<T>(work: (view: RepoView) => Promise<T>, name?: string): Promise<T> {
    return this.#transactions.read(work, name)
  }

  /** Runs `work` as one atomic change set. Import, merge, undo and bulk edits are built on this. */
  async change(options: ChangeOptions, work: (set: ChangeSet) => Promise<void>): Promise<ChangeSummary> {
    return this.#transactions.change(options, work)
  }

  /** The KV underneath. Throws `unsupported` over a StateBase or a server. */
  get kv(): Kv {
    return this.#transactions.kv
  }

  get #transactions(): Transactions {
    const { transactions } = this.#substrate
    if (transactions) return transactions
    throw unsupported('this operation')
  }
}

function substrateOf(store: KvStore | StateBase, owner: Owner, create: boolean): Substrate {
  if (store instanceof Kv) return new LocalSubstrate(store, owner, create)
  return isClient(store) ? overClient(store, owner) : overStateBase(store)
}

function isClient(store: KvStore | StateBase): store is KvStore {
  return typeof (store as Partial<KvStore> | null)?.multiGet === 'function' && !('list' in store)
}
