import type { Fault } from '../../atproto/fault.js'
import { type Reason, refuse, RepobaseError } from '../../base/errors.js'
import { inPages } from '../../base/pages.js'
import { counted, firstFew } from '../../base/wording.js'
import { cidOfEntry } from '../../repo/entry.js'
import type { ReservedEntry } from '../../repo/source.js'
import type { ReadOptions, Snapshot } from '../snapshot.js'
import { Account } from './account.js'
import { neither, type RepeatRule } from './repeats.js'
import { checkDid, type FileRow } from './row.js'
import { type Place, Sorter, type Version } from './sorter.js'

/** How the entries of a format are to be taken. */
export interface Rules {
  /** By default, a key that comes twice is refused. */
  repeats?: RepeatRule
  /** It is a capture: its entries are news of the upstream, and a salvage passes over the unreadable ones. */
  events?: true
  /** Adds what the commits that came with an account's events tell. */
  withCommits?: (snapshot: Snapshot, sorter: Sorter, account: number) => Snapshot
}

/** Gathers what the reader of an unsigned format finds, in any order and of any accounts, into a snapshot. */
export class Collector {
  readonly options: ReadOptions
  rules: Rules = {}
  readonly reserved: ReservedEntry[] = []
  readonly notes: string[] = []
  readonly #name: string
  readonly #sorter = new Sorter()
  readonly #accounts = new Map<string, Account>()
  /** The first account, which also takes the rows that name none. */
  readonly #first = new Account(0)
  /** Those of no known account. */
  readonly #faults: Fault[] = []
  #hasUnnamed = false
  #hasOthers = false

  constructor(name: string, options: ReadOptions) {
    this.#name = name
    this.options = options
  }

  /** Runs `read` for the account that a row names, unless another was asked for. */
  forAccount<T>(
    did: unknown,
    place: Place,
    read: (account: Account) => T,
    kind: Fault['kind'] = 'file',
  ): T | undefined {
    // Another account's odd row must not stop the import of this one.
    if (did != null && this.options.did && did !== this.options.did) {
      this.#hasOthers = true
      return undefined
    }
    let account: Account | undefined
    try {
      account = this.#accountOf(did)
      return read(account)
    } catch (error) {
      if (!(error instanceof RepobaseError) || error.code === 'io') throw error
      this.unreadable(place, error.reworded(`${inWords(place)}: ${error.message}`), account, kind)
      return undefined
    }
  }

  /** Refuses the file, or only the account, or passes over the place. The error's message starts with a place. */
  unreadable(place: Place, error: RepobaseError, account?: Account, kind: Fault['kind'] = 'file'): void {
    const { salvage, each } = this.options
    const { events } = this.rules
    if (events && salvage) {
      const words = inWords(place)
      const repeatsPlace = error.message.startsWith(`${words}: `) || error.message.startsWith(`${words}, `)
      const faults = account?.faults ?? this.#faults
      faults.push({ kind, place: words, message: error.message.slice(repeatsPlace ? words.length + 2 : 0) })
      return
    }
    const reason = events ? 'salvageable' : error.reason
    const failure = new RepobaseError(error.code, `${this.#name}, ${error.message}`, { reason })
    if (!each || !account) throw failure
    account.failure ??= failure
  }

  add(account: Account, place: Place, { entry, cid, time = 0 }: FileRow): void {
    if (account !== this.#first && !this.options.each) return
    if (entry.bytes && typeof cid === 'string' && cid !== cidOfEntry(entry)) account.altered.add(entry.key)
    const { seen } = entry.facts
    if (!this.rules.events && (seen ?? '') > (account.rev ?? '')) account.rev = seen
    account.size++
    this.#sorter.add({ account: account.id, entry, place, time })
  }

  addCommit(account: Account, rev: string, json: string): void {
    if (account === this.#first || this.options.each) this.#sorter.addCommit(account.id, rev, json)
  }

  finish(kind: string): Snapshot {
    this.#checkAccounts()
    const accounts = [...this.#accounts.values()]
    this.#sorter.sort((earlier, later) =>
      this.#keepsLater(accounts[later.account] ?? this.#first, earlier, later),
    )
    const [did = this.options.did ?? null] = this.#accounts.keys()
    const snapshot =
      accounts.length > 1 ? this.#several(kind) : this.#snapshotOf(this.#first, this.#name, kind, did)
    const { reserved } = this
    return {
      ...snapshot,
      faults: [...this.#faults, ...snapshot.faults],
      notes: [...this.notes, ...snapshot.notes],
      async *reserved() {
        yield* inPages(reserved)
      },
      close: () => {
        snapshot.close?.()
        this.close()
      },
    }
  }

  close(): void {
    this.#sorter.close()
  }

  #accountOf(did: unknown): Account {
    if (did == null) {
      this.#hasUnnamed = true
      return this.#first
    }
    let account = this.#accounts.get(did as string)
    if (!account) {
      account = this.#accounts.size === 0 ? this.#first : new Account(this.#accounts.size)
      this.#accounts.set(checkDid(did), account)
    }
    return account
  }

  #checkAccounts(): void {
    const { size } = this.#accounts
    if (size > 1 && !this.options.each) throw this.#ambiguity()
    if (size > 1 && this.#hasUnnamed) refuse(`${this.#name} holds several accounts, and rows that name none`)
    if (size === 0 && this.#hasOthers) refuse(`${this.#name} holds nothing of ${this.options.did}`)
  }

  #ambiguity(): RepobaseError {
    const dids = [...this.#accounts.keys()]
    const message = `${this.#name} holds ${counted(dids.length, 'account')} (${firstFew(dids)})`
    return new RepobaseError('invalid_input', message, { reason: 'ambiguous_account' })
  }

  #keepsLater(account: Account, earlier: Version, later: Version): boolean {
    account.size--
    const kept = (this.rules.repeats ?? neither)(earlier, later)
    if (!kept) {
      const other = `${this.#name}, ${inWords(earlier.place)}`
      const cause = `duplicate key ${later.entry.key}, which is also at ${other}`
      this.unreadable(later.place, errorAt(later.place, cause), account)
    }
    return kept === later
  }

  #snapshotOf(account: Account, name: string, kind: string, did: string | null): Snapshot {
    const { events, withCommits } = this.rules
    const snapshot = { ...account.snapshot(name, kind, did, this.#sorter), events }
    // Its commits would let an import succeed without reading the entries, and so without meeting the failure.
    if (account.failure) return snapshot
    return withCommits?.(snapshot, this.#sorter, account.id) ?? snapshot
  }

  /** It has no entries of its own, and says so when it is read. */
  #several(kind: string): Snapshot {
    const all = new Account(-1)
    all.failure = this.#ambiguity()
    for (const account of this.#accounts.values()) all.size += account.size
    return { ...this.#snapshotOf(all, this.#name, kind, null), accounts: () => this.#eachAccount(kind) }
  }

  *#eachAccount(kind: string): Generator<Snapshot> {
    for (const did of [...this.#accounts.keys()].sort()) {
      const snapshot = this.#snapshotOf(this.#accounts.get(did)!, `${did} in ${this.#name}`, kind, did)
      try {
        yield snapshot
      } finally {
        snapshot.close?.()
      }
    }
  }
}

export function errorAt(place: Place, cause: string, reason?: Reason): RepobaseError {
  return new RepobaseError('invalid_input', `${inWords(place)}: ${cause}`, { reason })
}

export function inWords(place: Place): string {
  return typeof place === 'number' ? `line ${place}` : place
}
