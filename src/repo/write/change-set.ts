import { cidOf } from '../../atproto/cid.js'
import { type ReadTransaction, WriteTransaction } from '../../kv/transaction.js'
import type { Write } from '../../kv/types.js'
import { byKey } from '../../base/pages.js'
import { basisOf, checkBasis } from './basis.js'
import { type Change, countChanges, type Counts, type Difference, differencesIn } from '../change.js'
import { Editor } from './edit.js'
import { isLasting, NONE, type RepoEntry, writesOf } from '../entry.js'
import { coveredKey, coveredRow } from '../covered.js'
import { encodeLogEntry, type LogEntry } from '../history/history.js'
import { Recorder } from '../history/recorder.js'
import { encodeState, type RepoState, upstreamToJson } from '../state.js'
import { type Opening, RepoView } from '../view.js'

/** Taken by everything that changes records. */
export interface ChangeOptions {
  /** Plans everything and writes nothing. */
  dryRun?: boolean
  /** Sees each page of differences as it is planned, before the commit. */
  onDifferences?: (differences: Difference[]) => void | Promise<void>
  /** Fails with `conflict` unless the repo is as it was for the dry run that returned this `basis`. */
  basis?: number
  /** For a dry run that no real run follows: it saves the pass over the records that finds `basis`. */
  skipBasis?: boolean
}

export interface ChangeSummary extends Counts {
  /** Of a dry run: a number that stands for the records as it saw them. */
  basis: number
}

/** The one way to write to a repo: pages of changes, committed together with their history. */
export class ChangeSet extends RepoView {
  readonly editor: Editor
  readonly #options: ChangeOptions
  /** Undefined in a dry run. */
  readonly #writer: WriteTransaction | undefined
  readonly #original: RepoState
  readonly #stateVersion: number | undefined
  readonly #counts: Counts = countChanges([])
  readonly #recorder: Recorder
  #log: Pick<LogEntry, 'kind' | 'command' | 'undoes' | 'fresh'> | undefined
  #keepsCopies = false
  #touched = false
  #establishes = false
  #basis = 0
  #lasting = 0

  constructor(name: string, kv: ReadTransaction, opening: Opening, options: ChangeOptions) {
    super(name, kv, opening)
    this.editor = new Editor(kv.now, this.head.rev)
    this.#options = options
    this.#writer = kv instanceof WriteTransaction ? kv : undefined
    this.#original = opening.state
    this.#recorder = new Recorder(opening.state.changes + 1, kv.now)
    this.#stateVersion = opening.stateVersion
  }

  /** For `RepoBase` alone. Finding the basis reads every record, so only previews and their runs pay for it. */
  async begin(): Promise<void> {
    const { basis, dryRun, skipBasis } = this.#options
    if (basis === undefined && (!dryRun || skipBasis)) return
    this.#basis = await basisOf(this.pages(), this.#stateVersion)
    if (basis !== undefined) checkBasis(basis, this.#basis)
  }

  /** Makes the repo exist, even if nothing is written to it. */
  establish(): void {
    this.#establishes = this.#stateVersion === undefined
  }

  /** Whether anything has been written, be it only facts. */
  get touched(): boolean {
    return this.#touched
  }

  /** Gives this change set a place in history. Without that, it must not change any content. */
  logAs(log: Pick<LogEntry, 'kind' | 'command' | 'undoes' | 'fresh'>, keepsCopies = !log.fresh): void {
    this.#log = log
    this.#keepsCopies = keepsCopies
  }

  async lookUp(keys: readonly string[]): Promise<Map<string, RepoEntry>> {
    return byKey(await this.get(keys))
  }

  /** Each key at most once in a change set. Sets the `version` of what it writes. */
  async write(changes: readonly Change[]): Promise<void> {
    if (changes.length === 0) return
    countChanges(changes, this.#counts)
    this.#touched = true
    if (this.#writer) await this.#storeChanges(changes)
    await this.#options.onDifferences?.(differencesIn(changes))
  }

  async #storeChanges(changes: readonly Change[]): Promise<void> {
    const written: RepoEntry[] = []
    const removed: string[] = []
    for (const change of changes) {
      if (change.after) written.push(change.after)
      else removed.push(change.key)
    }
    const first = await this.#store(writesOf(written), removed)
    if (first) written.forEach((entry, index) => (entry.version = first + index))
    if (this.#log?.fresh) this.#lasting += written.filter(isLasting).length
    if (this.#keepsCopies) await this.#store(this.#recorder.addChanges(changes))
    await this.#storeCovered(changes)
  }

  async #storeCovered(changes: readonly Change[]): Promise<void> {
    const { keys, uncovered } = await this.covered()
    const rows: Write[] = []
    const outdated: string[] = []
    for (const { key, after } of changes) {
      if (after?.facts.covers) {
        rows.push(coveredRow(after))
        keys.add(key)
      } else if (keys.size > 0 && keys.delete(key)) outdated.push(coveredKey(key))
      if (uncovered.size > 0) uncovered.delete(key)
    }
    await this.#store(rows, outdated)
  }

  /** Writes plain KV entries, and removes the keys mapped to undefined. */
  async writePlain(writes: ReadonlyMap<string, Write | undefined>): Promise<void> {
    const found = byKey(await this.kv.multiGet([...writes.keys()]))
    const changed = [...writes].filter(
      ([key, write]) => !(write && found.get(key)?.value.equals(write.value)),
    )
    if (changed.length === 0) return
    this.#touched = true
    await this.#store(
      changed.flatMap(([, write]) => write ?? []),
      changed.flatMap(([key, write]) => (write ? [] : key)),
    )
    if (!this.#writer || this.#log?.kind !== 'import') return
    const rows = changed.map(([key, write]) => ({
      key,
      before: found.get(key),
      cid: write ? cidOf(write.value) : NONE,
      until: write ? write.expiresAt : 0,
    }))
    await this.#store(this.#recorder.add(rows))
  }

  /** For `RepoBase` alone. */
  async finish(): Promise<ChangeSummary> {
    const id = this.#original.changes + 1
    const stateChanged = !encodeState(this.state).value.equals(encodeState(this.#original).value)
    const closing: Write[] = []
    if (this.#log && (this.#touched || stateChanged || this.#log.undoes)) {
      const upstream = this.#log.kind === 'import' ? upstreamToJson(this.#original.upstream) : undefined
      const lasting = this.#log.fresh ? this.#lasting : undefined
      this.state.changes = id
      closing.push(encodeLogEntry({ id, at: this.kv.now, ...this.#log, ...this.#counts, upstream, lasting }))
      closing.push(...this.#recorder.flush())
    }
    if (stateChanged || this.#establishes || closing.length > 0) {
      await this.#writer?.putMany([...closing, encodeState(this.state)])
    }
    return { ...this.#counts, basis: this.#basis }
  }

  async #store(writes: Write[], removed: string[] = []): Promise<number | undefined> {
    await this.#writer?.deleteMany(removed)
    return writes.length > 0 ? this.#writer?.putMany(writes) : undefined
  }
}
