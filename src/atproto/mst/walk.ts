import { LIMITS } from '../../base/limits.js'
import { binaryCid, type BlockStore, findBlock, findEach } from '../car/blocks.js'
import { describeGap, type Fault, type Gap, type LostRange } from '../fault.js'
import { Malformed } from '../value/cbor.js'
import { CID_BYTES, type Digest, digestAt, formatCid } from '../cid.js'
import { layerOf } from './node.js'
import { NO_LINK, NodeReader } from './node-reader.js'
import { RunningKey } from './running-key.js'

/** Where the walk stands: at a node, or at an entry of one. It moves on when the call returns. */
export interface TreePlace {
  /** Of the node. The layer is null for a root that has not been read. */
  readonly depth: number
  readonly layer: number | null
  /** The node, or the entry's record. Its number in the store is -1 if it is missing. */
  readonly cid: string
  readonly digest: Digest
  readonly block: number
  /** The entry's key; at a node, the last key before it. */
  readonly key: string | null
}

export interface TreeEntry extends TreePlace {
  readonly layer: number
  readonly key: string
  /** The same, without the cost of a string. */
  readonly keyBytes: Buffer
  /** How many of those the key before also starts with. */
  readonly sharedBytes: number
  /** Whether the record is there and matches its hash. If not, that becomes a gap and a fault of the walk. */
  isProven(): boolean
}

export interface TreeVisitor {
  /** Called before a node is read. False leaves its subtree out, and it is then no gap if it is missing. */
  enter?(link: TreePlace): boolean
  onNode?(node: TreePlace): void
  onEntry?(entry: TreeEntry): void
  /** A node that cannot be used. The gap's `before` is set when the next key is met. */
  onLost?(gap: LostRange, depth: number): void
}

export interface WalkResult {
  /** What is wrong with the tree's shape, and then its lost nodes. */
  faults: Fault[]
  /** The losses of the records that the visitor asked for. */
  recordFaults: Fault[]
  /** Both kinds of loss, in key order. */
  gaps: Gap[]
  /** False if keys came out of order. */
  isSorted: boolean
}

/**
 * Walks a tree in key order, checks its shape and the hashes of its nodes, and carries on past faults.
 * `marks` has a byte for each block of the store, in which the walk sets `REACHED`. A block that is
 * marked `INTACT` or `CHANGED` beforehand is not hashed.
 */
export function walkMst(
  blocks: BlockStore,
  root: string,
  visitor: TreeVisitor,
  marks: Uint8Array = new Uint8Array(blocks.size),
): WalkResult {
  return new Walker(blocks, visitor, marks).walk(root)
}

// The marks of a block.
export const INTACT = 1
export const CHANGED = 2
export const REACHED = 4
const AS_NODE = 8

export type Loss = Omit<Fault, 'place'>

/** Why a block cannot be used, given its number. */
export function lossOf(number: number, what: string): Loss {
  return number < 0
    ? { kind: 'missing', message: `${what} is missing` }
    : { kind: 'hash', message: `${what} does not match its hash` }
}

/** It is also the place and the entry that the visitor sees, which saves an object for each. */
class Walker {
  depth = 0
  block = -1
  layer: number | null = null
  readonly #blocks: BlockStore
  readonly #visitor: TreeVisitor
  readonly #marks: Uint8Array
  /** One for each depth. */
  readonly #readers: NodeReader[] = []
  readonly #key = new RunningKey()
  /** The link at which the walk stands. */
  #holder = new NodeReader()
  #link = 0
  readonly #result: WalkResult = { faults: [], recordFaults: [], gaps: [], isSorted: true }
  readonly #lost: [LostRange, Loss][] = []
  /** The first of the lost ranges that end at the next key. */
  #unended = 0

  constructor(blocks: BlockStore, visitor: TreeVisitor, marks: Uint8Array) {
    this.#blocks = blocks
    this.#visitor = visitor
    this.#marks = marks
  }

  get cid(): string {
    const at = this.#holder.cids[this.#link]
    return formatCid(this.#holder.bytes, at, at + CID_BYTES)
  }

  get digest(): Digest {
    return digestAt(this.#holder.bytes, this.#holder.cids[this.#link])
  }

  get key(): string | null {
    return this.#key.text
  }

  get keyBytes(): Buffer {
    return this.#key.bytes
  }

  get sharedBytes(): number {
    return this.#key.shared
  }

  isProven(): boolean {
    return this.#isIntact(this.block) || this.#loseRecord()
  }

  #loseRecord(): false {
    const key = this.key!
    this.#result.recordFaults.push({ ...lossOf(this.block, "the record's block"), place: key })
    this.#result.gaps.push({ key, cid: this.cid })
    return false
  }

  walk(cid: string): WalkResult {
    const result = this.#result
    const bytes = binaryCid(cid)
    // A stand-in for a node, whose one link is to the root.
    const holder =
      bytes && Object.assign(new NodeReader(), { bytes, cids: [0], blocks: [findBlock(this.#blocks, cid)] })
    if (holder) this.#visit(holder, 0, null, 0)
    else this.#lose(cid, null, 0, lossOf(-1, 'the tree node'))
    for (const [gap, { kind, message }] of this.#lost) {
      result.faults.push({ kind, place: gap.cid, message: `${message}, which hides ${describeGap(gap)}` })
    }
    return result
  }

  #visit(holder: NodeReader, link: number, expectedLayer: number | null, depth: number): void {
    this.#moveTo(holder, link, expectedLayer, depth)
    if (this.#visitor.enter?.(this) === false) return
    const node = (this.#readers[depth] ??= new NodeReader())
    const loss = this.#readNode(node)
    if (loss) return this.#lose(this.cid, expectedLayer, depth, loss)

    const { left, width, flaw } = node
    const layer = expectedLayer ?? (width > 0 ? layerOf(node.keyBytes(0)) : 0)
    this.layer = layer
    this.#visitor.onNode?.(this)
    if (flaw) this.#misshapen(this.cid, `the tree node is not canonical: ${flaw}`)
    // Only a node between two layers, or the root of the empty tree, may be without keys.
    const mayBeEmpty = depth > 0 ? left !== NO_LINK : left === NO_LINK
    if (width === 0 && !mayBeEmpty) this.#misshapen(this.cid, 'the tree node has no keys and is not needed')

    if (left !== NO_LINK) this.#visit(node, left, width > 0 || depth > 0 ? layer - 1 : null, depth + 1)
    for (let entry = 0; entry < width; entry++) {
      this.#moveTo(node, node.values[entry], layer, depth)
      this.#takeKey(node, entry)
      this.#visitor.onEntry?.(this as TreeEntry)
      if (node.rights[entry] !== NO_LINK) this.#visit(node, node.rights[entry], layer - 1, depth + 1)
    }
  }

  #moveTo(holder: NodeReader, link: number, layer: number | null, depth: number): void {
    this.#holder = holder
    this.#link = link
    this.block = holder.blocks[link]
    this.layer = layer
    this.depth = depth
  }

  #takeKey(node: NodeReader, entry: number): void {
    const follows = this.#key.precedes(node, entry) ? null : this.key
    this.#key.become(node, entry)
    const layer = layerOf(this.keyBytes)
    if (layer !== this.layer) {
      this.#misshapen(
        this.key!,
        `the key belongs on layer ${layer} of the tree, but is on layer ${this.layer}`,
      )
    }
    if (follows !== null) {
      this.#result.isSorted = false
      this.#misshapen(this.key!, `the key is out of order in the tree: it follows ${follows}`)
    }
    while (this.#unended < this.#lost.length) this.#lost[this.#unended++][0].before = this.key
  }

  #readNode(node: NodeReader): Loss | undefined {
    if (this.depth >= LIMITS.mstDepth) {
      return { kind: 'tree', message: `the tree is more than ${LIMITS.mstDepth} deep` }
    }
    const number = this.block
    if (number >= 0) {
      // Following a shared node twice at each level would take exponential time.
      if (this.#marks[number] & AS_NODE) return { kind: 'tree', message: 'the tree node is linked twice' }
      this.#marks[number] |= AS_NODE
    }
    if (!this.#isIntact(number)) return lossOf(number, 'the tree node')
    try {
      node.read(this.#blocks.load(number))
    } catch (error) {
      if (!(error instanceof Malformed)) throw error
      return { kind: 'tree', message: `the tree node is unreadable: ${error.message}` }
    }
    if (this.#blocks.findAll) this.#blocks.findAll(node.words, node.cids, node.linkCount, node.blocks)
    else findEach(this.#blocks, node.words, node.cids, node.linkCount, node.blocks)
    return undefined
  }

  /** A record that is under many keys is hashed once. */
  #isIntact(number: number): boolean {
    if (number < 0) return false
    let mark = this.#marks[number] | REACHED
    if ((mark & (INTACT | CHANGED)) === 0) mark |= this.#blocks.load(number).isIntact() ? INTACT : CHANGED
    this.#marks[number] = mark
    return (mark & INTACT) !== 0
  }

  #lose(cid: string, layer: number | null, depth: number, loss: Loss): void {
    const gap: LostRange = { after: this.key, before: null, cid, layer }
    this.#lost.push([gap, loss])
    this.#result.gaps.push(gap)
    this.#visitor.onLost?.(gap, depth)
  }

  #misshapen(place: string, message: string): void {
    this.#result.faults.push({ kind: 'tree', place, message })
  }
}
