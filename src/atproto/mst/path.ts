import { compareKeys } from '../../base/key-order.js'
import { LIMITS } from '../../base/limits.js'
import { type BlockStore, getBlock } from '../car/blocks.js'
import { Malformed } from '../value/cbor.js'
import { cidOfDigest } from '../cid.js'
import { type MstNode, readNode } from './node.js'

export interface KeyPath {
  /** `unproven` if a node on the way is missing, changed or unreadable. */
  proof: 'present' | 'absent' | 'unproven'
  /** The CIDs of the nodes from the root down, ending with the one that could not be used, if any. */
  nodes: string[]
  /** If the key is present, the CID of its record, whose block has not been looked for. */
  cid?: string
}

/** Follows the one path on which a key can be. It checks the nodes' hashes, but not the tree's shape. */
export function findPath(blocks: BlockStore, root: string, key: string): KeyPath {
  const nodes = [root]
  while (nodes.length <= LIMITS.mstDepth) {
    const node = loadNode(blocks, nodes[nodes.length - 1])
    if (!node) break
    const entry = node.entries.findLast((entry) => compareKeys(entry.key, key) <= 0)
    if (entry?.key === key) return { proof: 'present', nodes, cid: cidOfDigest(entry.value) }
    const child = entry ? entry.right : node.left
    if (child === null) return { proof: 'absent', nodes }
    nodes.push(cidOfDigest(child))
  }
  return { proof: 'unproven', nodes }
}

/** By its CID or digest. Undefined if the block is missing, does not match its hash, or is no node. */
function loadNode(blocks: BlockStore, link: string): MstNode | undefined {
  const content = getBlock(blocks, link)
  try {
    return content && readNode(content)
  } catch (error) {
    if (error instanceof Malformed) return undefined
    throw error
  }
}
