import type { BlockStore } from '../atproto/car/blocks.js'
import { MemoryBlocks } from '../atproto/car/indexed-blocks.js'
import { digestOf } from '../atproto/cid.js'
import { MstBuilder } from '../atproto/mst/builder.js'
import { walkMst } from '../atproto/mst/walk.js'
import type { Source } from '../repo/source.js'

async function addRecords(source: Source, add: (key: string, bytes: Buffer) => void): Promise<void> {
  for await (const page of source.pages({ only: 'records' })) {
    for (const { key, bytes, expiresAt } of page) if (expiresAt === null) add(key, bytes!)
  }
}

/** The CID of the MST of a source's records, as a commit would hold it. Records with a TTL are not in it. */
export async function rootOf(source: Source): Promise<string> {
  const tree = new MstBuilder()
  await addRecords(source, (key, bytes) => tree.add(key, digestOf(bytes)))
  return tree.finish()
}

export type TreeItem = {
  type: 'node' | 'record' | 'lost'
  depth: number
  layer: number | null
  key: string | null
  cid: string
}

/** Visits a CAR's own tree, or the one that another source would have, depth first, until `visit` returns false. */
export async function walkTree(
  source: Source,
  visit: (item: TreeItem) => boolean,
  maxDepth = Infinity,
): Promise<void> {
  const { blocks, root } = source.tree ?? (await buildTree(source, maxDepth))
  // A tree that lacks blocks is refused here, unless it is salvaged.
  if (source.tree) await source.get([])
  let wanted = true
  const isWanted = (depth: number): boolean => wanted && depth <= maxDepth
  const offer = (item: TreeItem): void => void (wanted &&= visit(item))
  walkMst(blocks, root, {
    enter: ({ depth }) => isWanted(depth),
    onNode: ({ depth, layer, cid }) => offer({ type: 'node', depth, layer, key: null, cid }),
    onLost: ({ cid, layer }, depth) => offer({ type: 'lost', depth, layer, key: null, cid }),
    onEntry(entry) {
      if (!isWanted(entry.depth + 1)) return
      const type = source.tree && !entry.isProven() ? 'lost' : 'record'
      offer({ type, depth: entry.depth + 1, layer: entry.layer, key: entry.key, cid: entry.cid })
    },
  })
}

/** Keeps no records, and only the nodes within `maxDepth` of the highest layer so far. */
async function buildTree(source: Source, maxDepth: number): Promise<{ blocks: BlockStore; root: string }> {
  const blocks = new MemoryBlocks()
  let top = 0
  const tree = new MstBuilder((digest, bytes, _, layer) => {
    top = Math.max(top, layer)
    if (layer >= top - maxDepth) blocks.put(bytes, digest)
  })
  await addRecords(source, (key, bytes) => tree.add(key, digestOf(bytes)))
  return { blocks, root: tree.finish() }
}
