import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { ByteWriter } from '../value/byte-writer.js'
import { cidOfDigest, type Digest, digestOf } from '../cid.js'
import { layerOf, type MstNode, writeNode } from './node.js'

/** `first` is the `position` at which the node's subtree began. */
export type NodeListener = (digest: Digest, bytes: Buffer, first: number, layer: number) => void

interface OpenNode extends MstNode {
  first: number
  layer: number
}

/** Builds the tree of keys that arrive in order, holding one unfinished node for each layer. */
export class MstBuilder {
  /** Counts the keys, unless the caller sets it before each to a measure of its own. */
  position = 0
  readonly #onNode: NodeListener | undefined
  readonly #open: (OpenNode | undefined)[] = []
  readonly #out = new ByteWriter()

  /** Children are reported before their parents. */
  constructor(onNode?: NodeListener) {
    this.#onNode = onNode
  }

  /** Give the key's layer if it is known, which saves a hash. */
  add(key: string, value: Digest, layer = layerOf(key)): void {
    this.#closeBelow(layer)
    if (this.#node(layer, this.position++).entries.push({ key, value, right: null }) > LIMITS.mstWidth) {
      throw new RepobaseError('limit', `${key}: its MST node would have more than ${LIMITS.mstWidth} entries`)
    }
  }

  /**
   * Takes a finished subtree in place of its keys. Only keys of higher layers may be beside it, and the
   * tree must have one such key.
   */
  addSubtree(root: Digest, layer: number): void {
    this.#attach(root, layer, this.position)
  }

  /** The CID of the root. A subtree's can lie above its highest key: give its `layer`. */
  finish(layer = 0): string {
    const top = Math.max(layer, this.#open.length - 1)
    this.#closeBelow(top)
    return cidOfDigest(this.#close(this.#node(top, 0)))
  }

  #node(layer: number, first: number): OpenNode {
    return (this.#open[layer] ??= { left: null, entries: [], first, layer })
  }

  #closeBelow(top: number): void {
    for (let layer = 0; layer < top; layer++) {
      const node = this.#open[layer]
      if (!node) continue
      this.#open[layer] = undefined
      this.#attach(this.#close(node), layer, node.first)
    }
  }

  #attach(child: Digest, layer: number, first: number): void {
    const parent = this.#node(layer + 1, first)
    const entry = parent.entries.at(-1)
    if (entry) entry.right = child
    else parent.left = child
  }

  #close(node: OpenNode): Digest {
    this.#out.length = 0
    writeNode(this.#out, node)
    const bytes = this.#out.view()
    const digest = digestOf(bytes)
    this.#onNode?.(digest, Buffer.from(bytes), node.first, node.layer)
    return digest
  }
}
