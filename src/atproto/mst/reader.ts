import { compareKeys } from '../../base/key-order.js'
import { LIMITS } from '../../base/limits.js'
import type { Car } from '../car/car.js'
import { Malformed } from '../value/cbor.js'
import { CID_BYTES, parseCid } from '../cid.js'
import { describeGap, type Fault, type Gap, type LostRange } from '../fault.js'
import { layerOf, type ParsedNode, readNode } from './node.js'

type Loss = Omit<Fault, 'place'>

/** Why a block that the tree links to cannot be used, if it cannot. */
export function lossOf(car: Car, block: number, what: string): Loss | undefined {
  if (block < 0) return { kind: 'missing', message: `${what} is missing` }
  return car.isIntact(block) ? undefined : { kind: 'hash', message: `${what} does not match its hash` }
}

function loadNode(car: Car, block: number): ParsedNode | Loss {
  try {
    return (
      lossOf(car, block, 'the tree node') ?? readNode(car.bytes, car.cids[block] + CID_BYTES, car.ends[block])
    )
  } catch (error) {
    if (error instanceof Malformed) {
      return { kind: 'tree', message: `the tree node is unreadable: ${error.message}` }
    }
    throw error
  }
}

function rootBlock(car: Car, root: string): number {
  return car.findCid(parseCid(root)!)
}

/**
 * Follows one path of the tree to a key's block. Null if the tree lacks the key, and undefined if
 * damage is in the way.
 */
export function findRecord(car: Car, root: string, key: string): number | null | undefined {
  for (let block = rootBlock(car, root), depth = 0; depth < LIMITS.mstDepth; depth++) {
    const node = loadNode(car, block)
    if ('kind' in node) break
    const entry = node.entries.findLast((entry) => compareKeys(entry.key, key) <= 0)
    const link = entry?.key === key ? entry.value : entry ? entry.right : node.left
    if (link === null) return null
    block = car.index.find(link)
    if (entry?.key === key) return lossOf(car, block, 'the record') ? undefined : block
  }
  return undefined
}

export interface WalkOptions {
  /** Called before a node's content. False leaves the subtree out. */
  onNode?: (block: number, depth: number, layer: number) => boolean | void
  /** `cid` is the offset of the record's CID. */
  onKey: (key: string, cid: number, depth: number) => void
  onLost?: (gap: LostRange, depth: number) => void
}

/** Walks a tree in key order, checks the hashes of its nodes and its shape, and carries on past faults. */
export class TreeWalk {
  readonly faults: Fault[] = []
  readonly gaps: Gap[] = []
  /** 1 for each block that is a node of the tree. */
  readonly nodes: Uint8Array
  readonly #car: Car
  readonly #options: WalkOptions
  readonly #lost: [LostRange, Loss][] = []
  /** The lost ranges that end at the next key. */
  #unended = 0
  #last: string | null = null

  constructor(car: Car, root: string, options: WalkOptions) {
    this.#car = car
    this.#options = options
    this.nodes = new Uint8Array(car.size)
    this.#visit(rootBlock(car, root), root, null, 0)
    for (const [gap, { kind, message }] of this.#lost) {
      this.gaps.push(gap)
      this.faults.push({ kind, place: gap.cid, message: `${message}, which hides ${describeGap(gap)}` })
    }
  }

  /** `link` is a CID, or its offset. */
  #visit(block: number, link: string | number, expectedLayer: number | null, depth: number): void {
    const car = this.#car
    const node = this.#load(block, depth)
    if ('kind' in node) {
      const gap = { after: this.#last, before: null, cid: this.#cid(link), layer: expectedLayer }
      this.#lost.push([gap, node])
      return this.#options.onLost?.(gap, depth)
    }

    const { left, entries, flaw } = node
    const layer = expectedLayer ?? (entries.length > 0 ? layerOf(entries[0].key) : 0)
    if (this.#options.onNode?.(block, depth, layer) === false) return
    if (flaw) this.#misshapen(this.#cid(link), `the tree node is not canonical: ${flaw}`)
    // Only a node between two layers, or the root of the empty tree, may be without keys.
    if (entries.length === 0 && (left === null) === depth > 0) {
      this.#misshapen(this.#cid(link), 'the tree node has no keys and is not needed')
    }

    if (left !== null) {
      this.#visit(car.index.find(left), left, entries.length + depth > 0 ? layer - 1 : null, depth + 1)
    }
    for (const { key, value, right } of entries) {
      const found = layerOf(key)
      if (found !== layer) {
        this.#misshapen(key, `the key belongs on layer ${found} of the tree, but is on layer ${layer}`)
      }
      if (this.#last !== null && compareKeys(this.#last, key) >= 0) {
        this.#misshapen(key, `the key is out of order in the tree: it follows ${this.#last}`)
      }
      this.#last = key
      while (this.#unended < this.#lost.length) this.#lost[this.#unended++][0].before = key
      this.#options.onKey(key, value, depth)
      if (right !== null) this.#visit(car.index.find(right), right, layer - 1, depth + 1)
    }
  }

  #load(block: number, depth: number): ParsedNode | Loss {
    if (depth >= LIMITS.mstDepth) {
      return { kind: 'tree', message: `the tree is more than ${LIMITS.mstDepth} deep` }
    }
    // Following a shared node twice at each level would take exponential time.
    if (block >= 0 && this.nodes[block]) return { kind: 'tree', message: 'the tree node is linked twice' }
    if (block >= 0) this.nodes[block] = 1
    return loadNode(this.#car, block)
  }

  #cid(link: string | number): string {
    return typeof link === 'string' ? link : this.#car.cidAt(link)
  }

  #misshapen(place: string, message: string): void {
    this.faults.push({ kind: 'tree', place, message })
  }
}
