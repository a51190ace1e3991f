import { cidOf } from '../../atproto/cid.js'
import type { Gap } from '../../atproto/fault.js'
import { blobsOf } from '../../atproto/value/blobs.js'
import { byKey } from '../../base/pages.js'
import { type ReadTransaction, WriteTransaction } from '../../kv/transaction.js'
import type { Write } from '../../kv/types.js'
import { type Change, countChanges, type Counts, type Difference, differencesIn } from '../change.js'
import { coveredKey, coveredRow } from '../covered.js'
import { isLasting, NONE, type RepoEntry, writesOf } from '../entry.js'
import { encodeLogEntry, type LogEntry } from '../history/history.js'
import { Recorder } from '../history/recorder.js'
import { isProven } from '../source.js'
import {
  encodeState,
  type Proof,
  type RepoState,
  sameUpstream,
  type Upstream,
  upstreamToJson,
} from '../state.js'
import { gapRows } from '../upstream/gaps.js'
import type { Prover } from '../upstream/proof/prover.js'
import { type Opening, RepoView } from '../view.js'
import { basisOf, checkBasis } from './basis.js'
import { Editor } from './edit.js'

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

type Heading = Pick<LogEntry, 'kind' | 'command' | 'undoes' | 'fresh'> & Partial<Counts>

/** Plain KV entries to write; a key that maps to undefined is removed. */
type PlainWrites = ReadonlyMap<string, Write | undefined>

/** The one way to write to a repo: pages of changes, committed together with their history. */
export class ChangeSet extends RepoView {
  readonly editor: Editor
  readonly #options: ChangeOptions
  /** Undefined in a dry run. */
  readonly #writer: WriteTransaction | undefined
  readonly #recorder: Recorder
  readonly #counts: Counts = countChanges([])
  readonly #storedState: RepoState
  #upstreamBefore: Upstream
  #proofBefore: Proof | null = null
  #prover: Prover | undefined
  #heading: Heading | undefined
  #keepsCopies = false
  #touched = false
  #establishes = false
  #basis = 0
  #lasting = 0

  constructor(name: string, kv: ReadTransaction, opening: Opening, options: ChangeOptions) {
    super(name, kv, opening)
    this.editor = new Editor(kv.now, this.head)
    this.#options = options
    this.#writer = kv instanceof WriteTransaction ? kv : undefined
    this.#recorder = new Recorder(this.state.changes + 1, kv.now)
    this.#storedState = opening.state
    this.#upstreamBefore = this.head
  }

  /** For the substrate alone, as is `finish`. */
  async begin(did: string | null): Promise<void> {
    const { basis, dryRun, skipBasis } = this.#options
    // Finding the basis reads every record, so only previews and their runs pay for it.
    if (basis !== undefined || (dryRun && !skipBasis)) {
      this.#basis = await basisOf(this.pages(), this.stateVersion)
    }
    if (basis !== undefined) checkBasis(basis, this.#basis)

    this.#proofBefore = await super.rememberedProof()
    if (this.state.proof && !this.#proofBefore) this.state.proof = { ...this.state.proof, void: true }
    await this.#moveGapsToRows()
    this.#upstreamBefore = this.head
    this.state.upstream = { ...this.head, did }
  }

  /** As it was when this change set began. */
  override async rememberedProof(): Promise<Proof | null> {
    return this.#proofBefore
  }

  /** For the repo's own rows that have no history, such as blobs. Undefined in a dry run. */
  get writer(): WriteTransaction | undefined {
    return this.#writer
  }

  /** Makes the repo exist, even if nothing is written to it. */
  establish(): void {
    this.#establishes = this.stateVersion === undefined
  }

  /** Gives this change set a place in history. Without that, it must not change any content. */
  logAs(heading: Heading, keepsCopies = !heading.fresh): void {
    this.#heading = heading
    this.#keepsCopies = keepsCopies
  }

  async lookUp(keys: readonly string[]): Promise<Map<string, RepoEntry>> {
    return byKey(await this.get(keys))
  }

  /**
   * For changes that leave the upstream as it is. Each key at most once in a change set.
   * Sets the `version` of what it writes.
   */
  async write(changes: readonly Change[]): Promise<void> {
    if (changes.length === 0) return
    countChanges(changes, this.#counts)
    this.#touched = true
    if (this.#writer) await this.#storeChanges(changes)
    await this.#options.onDifferences?.(differencesIn(changes))
  }

  /** As `write`, for changes after which the upstream's root must be computed again. */
  async writeUpstream(changes: readonly Change[]): Promise<void> {
    if (changes.length > 0) (await this.prover()).changes(changes)
    await this.write(changes)
  }

  /** Once this has been asked for, the change set ends by computing the upstream's root. */
  async prover(): Promise<Prover> {
    return (this.#prover ??= new (await import('../upstream/proof/prover.js')).Prover())
  }

  /** A repo can be proven at a rev that is not yet its floor, as one of format 1 may be. */
  async findFloor(): Promise<void> {
    if (this.head.floor !== this.head.rev && (await isProven(this))) this.#raiseFloor()
  }

  async setGaps(gaps: readonly Gap[]): Promise<void> {
    if (gaps.length === 0 && !this.head.salvaged && !this.head.gaps) return
    for await (const rows of gapRows(this, gaps)) await this.writePlain(rows)
    this.state.upstream = { ...this.head, salvaged: gaps.length > 0, gaps: undefined }
  }

  /** An import's are kept in history, and undone with it. */
  async writePlain(writes: PlainWrites): Promise<void> {
    const replaced = await this.#storePlain(writes)
    if (this.#heading?.kind !== 'import') return
    this.#touched ||= replaced.size > 0
    const rows = [...replaced].map(([key, before]) => {
      const write = writes.get(key)
      return { key, before, cid: write ? cidOf(write.value) : NONE, until: write ? write.expiresAt : 0 }
    })
    await this.#store(this.#recorder.add(rows))
  }

  async finish(): Promise<ChangeSummary> {
    const summary = { ...this.#counts, basis: this.#basis }
    if (!this.#writer) return summary
    await this.#moveGapsToRows()
    await this.#prove()
    const closing = this.#closeHistory()
    const state = encodeState(this.state)
    const hasChanged =
      this.#establishes || closing.length > 0 || !state.value.equals(encodeState(this.#storedState).value)
    // The proof is trusted only while the state is the latest write.
    const isOutrun = !hasChanged && this.#proofBefore && (await this.kv.version()) !== this.stateVersion
    if (hasChanged || isOutrun) await this.#store([...closing, state])
    return summary
  }

  async #prove(): Promise<void> {
    if (!this.#prover && this.head.commit === this.#upstreamBefore.commit) return
    const { proof, proven, rows } = await (await this.prover()).conclude(this)
    await this.#storePlain(rows)
    this.state.proof = proof
    if (!proven) return
    this.#raiseFloor()
    await this.setGaps([])
  }

  #raiseFloor(): void {
    this.state.upstream = { ...this.head, floor: this.head.rev, behind: [] }
  }

  async #moveGapsToRows(): Promise<void> {
    const { gaps } = this.head
    if (!gaps || !this.#writer) return
    for await (const rows of gapRows(this, gaps)) await this.#storePlain(rows)
    this.state.upstream = { ...this.head, salvaged: gaps.length > 0, gaps: undefined }
  }

  /** The log entry and the last of what was replaced; nothing if the change set leaves no mark. */
  #closeHistory(): Write[] {
    const heading = this.#heading
    if (!heading || !this.#isWorthLogging(heading)) return []
    const entry: LogEntry = {
      id: ++this.state.changes,
      at: this.kv.now,
      ...this.#counts,
      ...heading,
      upstream: heading.kind === 'import' ? upstreamToJson(this.#upstreamBefore) : undefined,
      lasting: heading.fresh ? this.#lasting : undefined,
    }
    return [encodeLogEntry(entry), ...this.#recorder.flush()]
  }

  #isWorthLogging(heading: Heading): boolean {
    const { created, updated, deleted } = { ...this.#counts, ...heading }
    if (heading.kind === 'push') return created + updated + deleted > 0 || this.#recorder.hasParts
    return this.#touched || heading.kind === 'undo' || !sameUpstream(this.head, this.#upstreamBefore)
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
    if (this.#heading?.fresh) this.#lasting += written.filter(isLasting).length
    if (this.#keepsCopies) await this.#store(this.#recorder.addChanges(changes))
    await this.#storeCovered(changes)
    if (!this.#heading?.fresh) await this.#keepBlobsOf(written)
  }

  /** A blob that a push saved stops expiring once a record names it again. */
  async #keepBlobsOf(entries: readonly RepoEntry[]): Promise<void> {
    const cids = entries.flatMap(({ bytes }) => (bytes ? blobsOf(bytes) : [])).map(({ cid }) => cid)
    if (cids.length === 0) return
    const { prolongBlobs } = await import('../blobs/held.js')
    await prolongBlobs(this.#writer!, cids)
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

  /** Skips what is stored already. Returns what each of the other keys held. */
  async #storePlain(writes: PlainWrites): Promise<PlainWrites> {
    const found = byKey(await this.kv.multiGet([...writes.keys()]))
    const changed = [...writes].filter(
      ([key, write]) => !(write && found.get(key)?.value.equals(write.value)),
    )
    const removed = changed.filter(([, write]) => !write).map(([key]) => key)
    await this.#store(
      changed.flatMap(([, write]) => write ?? []),
      removed,
    )
    return new Map(changed.map(([key]) => [key, found.get(key)]))
  }

  async #store(writes: Write[], removed: string[] = []): Promise<number | undefined> {
    await this.#writer?.deleteMany(removed)
    return writes.length > 0 ? this.#writer?.putMany(writes) : undefined
  }
}
