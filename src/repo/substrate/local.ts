import { RepobaseError } from '../../base/errors.js'
import { inPages } from '../../base/pages.js'
import { firstFew } from '../../base/wording.js'
import type { Kv } from '../../kv/kv.js'
import type { ReadTransaction } from '../../kv/transaction.js'
import type { Change } from '../change.js'
import { getEntry } from '../covered.js'
import type { RepoEntry } from '../entry.js'
import { decodeState, STATE_KEY } from '../state.js'
import { type Opening, RepoView } from '../view.js'
import type { Batch } from '../write/batch.js'
import { type ChangeOptions, ChangeSet, type ChangeSummary } from '../write/change-set.js'
import type { Owner } from './owner.js'
import { holdsKeys, NoRepo } from './presence.js'
import type { ApplyResult, Substrate, Transactions } from './substrate.js'

/** A namespace of a store that this process has open. */
export class LocalSubstrate implements Substrate, Transactions {
  readonly transactions = this
  readonly kv: Kv
  readonly #owner: Owner
  readonly #create: boolean

  constructor(kv: Kv, owner: Owner, create: boolean) {
    checkCanHoldRepo(kv)
    this.kv = kv
    this.#owner = owner
    this.#create = create
  }

  get(key: string): Promise<RepoEntry | undefined> {
    return getEntry(this.kv, key)
  }

  list(prefix: string, _now: boolean, take: (page: RepoEntry[]) => void): Promise<void> {
    return this.read(async (view) => {
      for await (const page of view.pages({ prefix, only: 'records' })) take(page)
    })
  }

  async apply(batch: Batch, options: ChangeOptions): Promise<ApplyResult> {
    const keys = batch.steps.map(({ key }) => key)
    const actions = new Set(batch.steps.map(({ action }) => action))
    const verb = actions.size === 1 ? batch.steps[0].action : 'apply'
    let changes: Change[] = []
    const summary = await this.change(options, async (set) => {
      set.logAs({ kind: 'edit', command: `${verb} ${firstFew(keys)}` })
      set.establish()
      changes = batch.plan(await set.lookUp(keys), set.editor, set.head.did, set.head.handle)
      for (const page of inPages(changes)) await set.write(page)
    })
    return { ...summary, changes }
  }

  read<T>(work: (view: RepoView) => Promise<T>, name?: string): Promise<T> {
    const run = async (kv: ReadTransaction): Promise<T> =>
      work(new RepoView(name ?? `the namespace ${this.kv.name}`, kv, await this.#open(kv, name)))
    return this.#listingNamespaces(this.kv.read(run))
  }

  async change(options: ChangeOptions, work: (set: ChangeSet) => Promise<void>): Promise<ChangeSummary> {
    const { claimed } = this.#owner
    let did: string | null = null
    const run = async (kv: ReadTransaction): Promise<ChangeSummary> => {
      const set = new ChangeSet(this.kv.name, kv, await this.#open(kv), options)
      await set.begin(this.#owner.did)
      await work(set)
      did = set.head.did
      return set.finish()
    }
    const summary = await this.#listingNamespaces(options.dryRun ? this.kv.read(run) : this.kv.write(run))
    if (!options.dryRun) this.#owner.committed(did, claimed)
    return summary
  }

  async #open(kv: ReadTransaction, store?: string): Promise<Opening> {
    const stored = await kv.get(STATE_KEY)
    const absence = stored || (await holdsKeys(kv)) ? undefined : new NoRepo(this.kv, store)
    if (absence && !this.#create) throw absence
    const state = decodeState(stored)
    this.#owner.found(state.upstream.did)
    return { state, stateVersion: stored?.version, absence }
  }

  /** Adds the namespaces that do exist to the error for one that does not. */
  async #listingNamespaces<T>(transaction: Promise<T>): Promise<T> {
    try {
      return await transaction
    } catch (error) {
      throw error instanceof NoRepo && error.kv === this.kv ? await error.withNamespaces() : error
    }
  }
}

export function checkCanHoldRepo({ name, evicts }: Kv): void {
  if (!evicts) return
  throw new RepobaseError(
    'unsupported',
    `the namespace ${name} has a capacity, and eviction would drop a repo's tombstones`,
  )
}
