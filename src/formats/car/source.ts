import { findBlock } from '../../atproto/car/blocks.js'
import type { Car } from '../../atproto/car/reader.js'
import { type Commit, commitProblems, readCommit } from '../../atproto/commit.js'
import type { Fault, Gap } from '../../atproto/fault.js'
import { findPath } from '../../atproto/mst/path.js'
import { CHANGED, INTACT, lossOf, REACHED } from '../../atproto/mst/walk.js'
import { isTid } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import type { RepoEntry } from '../../repo/entry.js'
import type { Audit, EntryRange, Head, LineRequest, SignedTree } from '../../repo/source.js'
import type { Snapshot, ReadOptions } from '../snapshot.js'
import { listRecords, TreeCheck, type TreeContent } from './check.js'
import { TreeEntries } from './entries.js'
import { treeLines } from './lines.js'
import type { Listed } from './record-list.js'
import { suspectsIn } from './survey.js'

/** A CAR that is refused for its faults, all of which are here. */
export class DamagedCar extends RepobaseError {
  readonly faults: readonly Fault[]
  /** The CID of its commit, where lacking that is the only fault known. */
  readonly missingCommit: string | undefined

  constructor(name: string, faults: readonly Fault[], hasCommit: boolean) {
    const shown = faults.slice(0, 2).map(({ place, message }) => `${place}: ${message}`)
    const message = `${name} is damaged: ${firstFew(shown, faults.length, '; ')}`
    if (hasCommit) super('damaged', message, { reason: 'salvageable' })
    else super('damaged', `${message}\nwithout its commit nothing in it can be proven; download it again`)
    this.faults = faults
    this.missingCommit = !hasCommit && faults[0].kind === 'missing' ? faults[0].place : undefined
  }
}

/** A signed repo, read from the blocks of a CAR or of anything that holds the same. */
export class CarSource implements Snapshot {
  readonly name: string
  readonly kind: 'car' | 'pds'
  readonly commit: Commit
  readonly tree: SignedTree
  readonly notes = []
  readonly #car: Car
  readonly #rev: string | null
  readonly #entries: TreeEntries
  readonly #salvage: boolean
  #check: TreeCheck | undefined
  #checked: Promise<TreeContent> | undefined
  #content: TreeContent | undefined
  #unreached = 0

  /** Takes the CAR over, and closes it if it is refused. One that only lacks blocks is refused when read. */
  static async open(name: string, kind: 'car' | 'pds', car: Car, options: ReadOptions): Promise<CarSource> {
    try {
      const source = new CarSource(name, kind, car, options)
      if (!options.lazy || car.fault) await source.tree.gaps()
      return source
    } catch (error) {
      car.close?.()
      throw error
    }
  }

  private constructor(name: string, kind: 'car' | 'pds', car: Car, options: ReadOptions) {
    this.name = name
    this.kind = kind
    if (!options.lazy) this.#check = new TreeCheck(car.blocks, options.willVerify ?? false)
    this.commit = commitOf(name, car)
    this.#car = car
    this.#rev = this.commit.rev && isTid(this.commit.rev) ? this.commit.rev : null
    this.#entries = new TreeEntries(car.blocks, this.#rev)
    this.#salvage = options.salvage ?? false
    this.tree = {
      blocks: car.blocks,
      root: this.commit.data,
      gaps: async () => {
        const { faults, gaps } = await this.#checkAll()
        if (faults.some(({ kind }) => kind !== 'missing')) this.#refuseUnlessSalvaged(faults)
        return gaps
      },
    }
  }

  get head(): Head {
    return { did: this.commit.did, rev: this.#rev, commit: this.commit.bytes }
  }

  async gaps(): Promise<Gap[]> {
    return this.#salvage ? this.tree.gaps() : []
  }

  get signed(): 'complete' | 'partial' {
    return this.faults.length > 0 ? 'partial' : 'complete'
  }

  /** Without salvage, any fault is thrown by the first read that meets it. */
  get faults(): readonly Fault[] {
    return this.#salvage ? this.#checkNow().faults : []
  }

  get size(): number {
    return this.#checkNow().records.size
  }

  async get(keys: readonly string[]): Promise<RepoEntry[]> {
    const found = this.#content || this.#salvage ? undefined : this.#followPaths(keys)
    return this.#entries.of(found ?? (await this.#readable()).records.get(keys))
  }

  async *pages(range?: EntryRange): AsyncGenerator<RepoEntry[]> {
    yield* this.#entries.pages((await this.#readable()).records, range)
  }

  async *lines(request: LineRequest): AsyncGenerator<Uint8Array> {
    yield* treeLines(this.tree.blocks, (await this.#readable()).records, request)
  }

  async audit(): Promise<Audit> {
    await this.#readable()
    const { blocks, foreign } = this.#car
    const { repeated = 0 } = blocks
    const unreachable = this.#unreached - repeated + foreign
    const notes = []
    if (repeated > 0) {
      notes.push(`the file has ${counted(repeated, 'extra copy', 'extra copies')} of repeated blocks`)
    }
    if (unreachable > 0) notes.push(`the file has ${counted(unreachable, 'unreachable block')}`)
    return { problems: [], notes }
  }

  async *suspects(): AsyncGenerator<RepoEntry[]> {
    const { records } = await this.#readable()
    yield* this.#entries.pagesOf(suspectsIn(records, this.#check?.survey))
  }

  close(): void {
    this.#car.close?.()
  }

  /** Undefined if damage is in the way, which the whole check then names. */
  #followPaths(keys: readonly string[]): Listed[] | undefined {
    const { blocks, root } = this.tree
    const found: Listed[] = []
    for (const key of keys) {
      const { proof, cid } = findPath(blocks, root, key)
      if (proof === 'absent') continue
      const block = cid === undefined ? -1 : findBlock(blocks, cid)
      if (block < 0 || !blocks.load(block).isIntact()) return undefined
      found.push({ key, block })
    }
    return found
  }

  async #readable(): Promise<TreeContent> {
    const content = await this.#checkAll()
    if (content.faults.length > 0) this.#refuseUnlessSalvaged(content.faults)
    return content
  }

  #refuseUnlessSalvaged(faults: readonly Fault[]): void {
    if (!this.#salvage) throw new DamagedCar(this.name, faults, true)
  }

  async #checkAll(): Promise<TreeContent> {
    if (this.#content) return this.#content
    this.#check ??= new TreeCheck(this.tree.blocks, false)
    const content = await (this.#checked ??= this.#check.finish(this.tree.root))
    return (this.#content ??= this.#withOuterFaults(content))
  }

  /** For what cannot wait for a second thread. Only a lazy source can still be unchecked here. */
  #checkNow(): TreeContent {
    const { blocks, root } = this.tree
    return (this.#content ??= this.#withOuterFaults(listRecords(blocks, root, new Uint8Array(blocks.size))))
  }

  /** Adds the faults of the file, of the commit, and of the blocks that the tree does not reach. */
  #withOuterFaults(content: TreeContent): TreeContent {
    const { blocks, root, fault } = this.#car
    const { marks } = content
    const faults: Fault[] = fault ? [fault] : []
    for (const problem of commitProblems(this.commit)) {
      faults.push({ kind: 'commit', place: root, message: `in the commit, ${problem}` })
    }
    for (const treeFault of content.faults) faults.push(treeFault)

    marks[findBlock(blocks, root)] |= REACHED
    for (let number = 0; number < marks.length; number++) {
      if (marks[number] & REACHED) continue
      this.#unreached++
      if (marks[number] & INTACT) continue
      const block = blocks.load(number)
      if (marks[number] & CHANGED || !block.isIntact()) {
        faults.push({ ...lossOf(number, 'a block outside the tree'), place: block.cid })
      }
    }
    blocks.checkUnchanged?.()
    return { ...content, faults }
  }
}

function commitOf(name: string, { blocks, root, foreign, fault }: Car): Commit {
  const number = findBlock(blocks, root)
  const block = number < 0 ? undefined : blocks.load(number)
  const isForeign = blocks.size === 0 && foreign > 0
  if (!block?.isIntact() && !isForeign) {
    const loss = { ...lossOf(number, 'the commit'), place: root }
    throw new DamagedCar(name, fault ? [fault, loss] : [loss], false)
  }
  const commit = block && readCommit(Buffer.from(block.content()))
  if (commit) return commit
  throw new RepobaseError(
    'invalid_input',
    `${name}: it is a valid CAR but not a repo: its root is not an atproto commit`,
  )
}
