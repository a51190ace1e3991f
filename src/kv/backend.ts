import { hasCode, RepobaseError } from '../base/errors.js'
import { PAGE } from '../base/limits.js'
import { LONGEST_TIMER } from '../base/time.js'
import type { Driver, EvictionListener } from './driver.js'
import { enclosing, Lanes, outside, type Scope, within } from './nesting.js'
import { ReadTransaction, WriteTransaction } from './transaction.js'

export interface BackendOptions {
  readOnly?: boolean
  /** Milliseconds between sweeps; 0 turns the sweeper off. */
  sweepInterval?: number
  onEvict?: EvictionListener
}

type Work<T> = (transaction: WriteTransaction) => Promise<T>

/** Single puts and deletes that share one transaction, and so one flush to disk. */
interface GroupCommit {
  steps: Work<void>[]
  committed: Promise<void>
}

/** What the namespaces of one open store share: the driver, the sweeper and the commits. */
export class Backend {
  readonly #driver: Driver
  readonly #options: BackendOptions
  readonly #sweeper: NodeJS.Timeout | undefined
  readonly #groups = new Lanes(() => new Map<string, GroupCommit>())
  readonly #running = new Set<Promise<unknown>>()
  #closed: Promise<void> | undefined

  constructor(driver: Driver, options: BackendOptions) {
    this.#driver = driver
    this.#options = options
    const interval = options.sweepInterval ?? driver.sweepInterval
    if (!options.readOnly && interval > 0) {
      // A failed sweep loses nothing: expired keys are already absent, and the next one tries again.
      const sweep = (): void => void this.sweep().catch(() => undefined)
      this.#sweeper = setInterval(sweep, Math.min(interval, LONGEST_TIMER)).unref()
    }
  }

  get driver(): Driver {
    if (this.#closed) throw new RepobaseError('usage', 'the store is closed')
    return this.#driver
  }

  get writableDriver(): Driver {
    if (this.#options.readOnly) throw new RepobaseError('usage', 'the store is open for reading only')
    return this.driver
  }

  async read<T>(namespace: string, work: (transaction: ReadTransaction) => Promise<T>): Promise<T> {
    const { driver } = this
    const outer = enclosing()
    return this.#track(
      driver.read(namespace, (reader) =>
        within(outer, { kind: 'read', driver, namespace }, () =>
          lend(reader, (borrow) => work(new ReadTransaction(borrow))),
        ),
      ),
    )
  }

  write<T>(namespace: string, work: Work<T>): Promise<T> {
    return this.#outsideWriters(namespace, () => {
      const outer = enclosing()
      // Single writes that come after this transaction must not join a group that runs before it.
      this.#groups.current.delete(namespace)
      return this.#commit(namespace, (transaction) =>
        within(outer, { kind: 'write', driver: this.#driver, namespace }, () => work(transaction)),
      )
    })
  }

  async #commit<T>(namespace: string, work: Work<T>): Promise<T> {
    return this.#track(
      this.writableDriver.write(namespace, (writer) =>
        lend(writer, (borrow) => work(new WriteTransaction(borrow))),
      ),
    )
  }

  /** A sweep names no namespace. Return the result as it is: an `async` caller would count as awaiting it. */
  #outsideWriters<T>(namespace: string | undefined, work: () => Promise<T>): Promise<T> {
    const { store, locksByNamespace } = this.#driver
    const holdsLock = (scope: Scope): boolean =>
      scope.kind === 'write' &&
      scope.driver.store === store &&
      (!locksByNamespace || scope.namespace === namespace)
    return outside(holdsLock, 'another write', work)
  }

  /** Runs one put or delete in a commit shared with those waiting beside it. It may fail alone. */
  writeInGroup<T>(namespace: string, work: Work<T>): Promise<T> {
    return this.#outsideWriters(namespace, () => this.#joinGroup(namespace, work))
  }

  async #joinGroup<T>(namespace: string, work: Work<T>): Promise<T> {
    const group = this.#groups.current.get(namespace) ?? this.#openGroup(namespace)
    let outcome!: Promise<T>
    group.steps.push(async (transaction) => {
      outcome = work(transaction)
      await outcome.catch((error: unknown) => {
        if (!hasCode(error, 'conflict', 'invalid_input', 'limit')) throw error
      })
    })
    await group.committed
    return outcome
  }

  #openGroup(namespace: string): GroupCommit {
    const groups = this.#groups.current
    const steps: Work<void>[] = []
    const seal = (): void => {
      if (groups.get(namespace)?.steps === steps) groups.delete(namespace)
    }
    const committed = this.#commit(namespace, async (transaction) => {
      // Requests that arrived during the last commit are read in this turn of the event loop.
      await new Promise(setImmediate)
      seal()
      for (const step of steps) await step(transaction)
    }).finally(seal)
    const group = { steps, committed }
    groups.set(namespace, group)
    return group
  }

  sweep(limit = Infinity): Promise<number> {
    return this.#outsideWriters(undefined, () => this.#sweep(limit))
  }

  async #sweep(limit: number): Promise<number> {
    let removed = 0
    do {
      const size = Math.min(limit - removed, PAGE.entries)
      const namespaces = await this.#track(this.writableDriver.sweep(size))
      for (const namespace of namespaces) this.#options.onEvict?.(namespace, 'ttl')
      removed += namespaces.length
      if (namespaces.length < size) break
      await new Promise(setImmediate)
    } while (removed < limit && !this.#closed)
    return removed
  }

  shrink(): Promise<void> {
    const usesStore = (scope: Scope): boolean => scope.driver.store === this.#driver.store
    return outside(usesStore, 'shrinking', async () => {
      await this.sweep()
      await this.writableDriver.shrink?.()
    })
  }

  /** Lets the transactions under way finish. */
  close(): Promise<void> {
    const usesDriver = (scope: Scope): boolean => scope.driver === this.#driver
    return outside(usesDriver, 'closing', () => {
      clearInterval(this.#sweeper)
      this.#closed ??= Promise.allSettled(this.#running).then(() => this.#driver.close())
      return this.#closed
    })
  }

  #track<T>(running: Promise<T>): Promise<T> {
    this.#running.add(running)
    return running.finally(() => this.#running.delete(running))
  }
}

/** Lends a driver's reader for as long as `work` runs. Later, its connection serves someone else. */
async function lend<Reader, T>(reader: Reader, work: (borrow: () => Reader) => Promise<T>): Promise<T> {
  let over = false
  try {
    return await work(() => {
      if (over) throw new RepobaseError('usage', 'the transaction is over; await every call inside it')
      return reader
    })
  } finally {
    over = true
  }
}
