import { compareKeys } from '../../base/key-order.js'
import type { BlockStore } from '../car/blocks.js'
import { type Digest, digestOfCid } from '../cid.js'
import type { Fault, LostRange } from '../fault.js'
import { MstBuilder } from './builder.js'
import { layerOf } from './node.js'
import { walkMst } from './walk.js'

interface Leaf {
  key: string
  digest: Digest
  layer: number
}

/** A tree in key order: the keys of the nodes that are at hand, and between them the subtrees that are not. */
type Part = Leaf | LostRange

export interface Rebuilt {
  root?: string
  /** A subtree that would have to be opened to know the root, or to be sure of it. */
  lacking?: LostRange
}

/**
 * As much of a tree as some blocks show. A tree is a function of its keys, so an earlier one is not reached
 * step by step, but built afresh, taking whole each subtree that stays whole. No way needs fewer nodes.
 */
export class PartialTree {
  /** The records of the keys that are shown. */
  readonly leaves = new Map<string, Leaf>()
  /** The nodes that are shown, and the roots of the subtrees that are not. */
  readonly nodes = new Set<string>()
  /** What is wrong with the nodes that are there. With any, the other answers mean little. */
  readonly faults: Fault[]
  readonly #parts: Part[] = []

  constructor(blocks: BlockStore, root: string) {
    const { faults } = walkMst(blocks, root, {
      enter: ({ cid }) => Boolean(this.nodes.add(cid)),
      onEntry: ({ key, digest, layer }) => {
        const leaf = { key, digest, layer }
        this.leaves.set(key, leaf)
        this.#parts.push(leaf)
      },
      onLost: (range) => this.#parts.push(range),
    })
    this.faults = faults.filter(({ kind }) => kind !== 'missing')
  }

  /** The root that the tree would have if each of these keys had that record, or for null none. */
  rootWith(changes: ReadonlyMap<string, Digest | null>): Rebuilt {
    const parts: Part[] = []
    const keys = [...changes.keys()].sort(compareKeys)
    let next = 0
    const takeChange = (): void => {
      const key = keys[next++]
      const digest = changes.get(key)!
      if (digest !== null) parts.push({ key, digest, layer: layerOf(key) })
    }
    for (const part of this.#parts) {
      if ('key' in part) {
        while (next < keys.length && compareKeys(keys[next], part.key) <= 0) takeChange()
        if (!changes.has(part.key)) parts.push(part)
      } else if (next < keys.length && (part.before === null || compareKeys(keys[next], part.before) < 0)) {
        return { lacking: part }
      } else parts.push(part)
    }
    while (next < keys.length) takeChange()
    return build(parts)
  }
}

function build(parts: Part[]): Rebuilt {
  const [only] = parts
  // A subtree that is left alone is the root, unless its top node turns out to have no keys.
  if (parts.length === 1 && !('key' in only)) {
    return { root: only.cid, lacking: only.layer ? only : undefined }
  }
  const torn = parts.filter(
    (part, index): part is LostRange =>
      !('key' in part) && !staysWhole(part, parts[index - 1], parts[index + 1]),
  )
  // Of two that meet, the lower may stay whole once the higher is open.
  if (torn.length > 0) return { lacking: torn.sort((a, b) => (b.layer ?? 0) - (a.layer ?? 0))[0] }
  const builder = new MstBuilder()
  for (const part of parts) {
    if ('key' in part) builder.add(part.key, part.digest, part.layer)
    else builder.addSubtree(digestOfCid(part.cid), part.layer!)
  }
  return { root: builder.finish() }
}

/** A subtree ends only at keys of higher layers. Anything else beside it would join its nodes. */
function staysWhole({ layer }: LostRange, ...neighbours: (Part | undefined)[]): boolean {
  if (layer === null || layer < 0) return false
  return neighbours.every((part) => part === undefined || ('key' in part && part.layer > layer))
}
