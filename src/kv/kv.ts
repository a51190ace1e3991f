import type { Backend } from './backend.js'
import { scopedName, splitScopedName } from './checks.js'
import { KvReader, type ReadTransaction, type WriteTransaction } from './transaction.js'
import type { Condition, KvStore, PutOptions, PutResult } from './types.js'

/** One namespace of an open store. Made by `openKv`. */
export class Kv extends KvReader implements KvStore {
  readonly name: string
  readonly tenant: string | undefined
  readonly #backend: Backend
  readonly #scoped: string

  constructor(backend: Backend, name: string, tenant?: string) {
    const scoped = scopedName(name, tenant)
    super(() => backend.driver.reader(scoped))
    this.name = name
    this.tenant = tenant
    this.#backend = backend
    this.#scoped = scoped
  }

  put(key: string, value: Uint8Array | string, options?: PutOptions): Promise<PutResult> {
    return this.#backend.writeInGroup(this.#scoped, (transaction) => transaction.put(key, value, options))
  }

  delete(key: string, options?: Condition): Promise<boolean> {
    return this.#backend.writeInGroup(this.#scoped, (transaction) => transaction.delete(key, options))
  }

  /** Gives `work` one consistent view. Writers carry on meanwhile. */
  read<T>(work: (transaction: ReadTransaction) => Promise<T>): Promise<T> {
    return this.#backend.read(this.#scoped, work)
  }

  /**
   * Commits everything that `work` writes, or nothing if it throws. Other writes wait for it, so
   * `work` must write through its transaction: awaiting this object's `put` there is an error.
   */
  write<T>(work: (transaction: WriteTransaction) => Promise<T>): Promise<T> {
    return this.#backend.write(this.#scoped, work)
  }

  /** Whether this is a cache with a capacity, where live keys can vanish. */
  get evicts(): boolean {
    return this.#backend.driver.evicts?.(this.#scoped) ?? false
  }

  /** Another namespace of the same store. Closing either closes both. */
  namespace(name: string, tenant?: string): Kv {
    return new Kv(this.#backend, name, tenant)
  }

  /** Every namespace of the store that holds a live key. */
  async namespaces(): Promise<Kv[]> {
    const found: Kv[] = []
    for (const scoped of await this.#backend.driver.namespaces()) {
      const { name, tenant } = splitScopedName(scoped)
      const kv = this.namespace(name, tenant)
      const firstPage = await kv.pages({ limit: 1 }).next()
      if (!firstPage.done) found.push(kv)
    }
    return found
  }

  /** Removes expired entries from every namespace, all of them or up to `limit`, and counts them. */
  sweep(limit?: number): Promise<number> {
    return this.#backend.sweep(limit)
  }

  /** Sweeps, then rewrites the store without its free space and the old content in it. */
  shrink(): Promise<void> {
    return this.#backend.shrink()
  }

  close(): Promise<void> {
    return this.#backend.close()
  }
}
