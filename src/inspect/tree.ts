import { cidOfDigest, type Digest, digestAt, digestOf, parseCid } from '../atproto/cid.js'
import { MstBuilder } from '../atproto/mst/builder.js'
import { readNode } from '../atproto/mst/node.js'
import { lossOf, TreeWalk } from '../atproto/mst/reader.js'
import type { Source } from '../repo/source.js'
import { CarSource } from '../formats/car/source.js'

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
  let wanted = true
  const offer = (item: TreeItem): boolean => item.depth <= maxDepth && (wanted &&= visit(item))
  if (source instanceof CarSource) walkCar(source, offer)
  else await walkBuilt(source, offer, maxDepth)
}

/** `offer` says whether to go on below a node. */
function walkCar({ car, commit }: CarSource, offer: (item: TreeItem) => boolean): void {
  const layers: number[] = []
  new TreeWalk(car, commit.data, {
    onNode: (block, depth, layer) =>
      offer({
        type: 'node',
        depth,
        layer: (layers[depth] = layer),
        key: null,
        cid: car.cidAt(car.cids[block]),
      }),
    onKey: (key, cid, depth) =>
      offer({
        type: lossOf(car, car.index.find(cid), key) ? 'lost' : 'record',
        depth: depth + 1,
        layer: layers[depth],
        key,
        cid: car.cidAt(cid),
      }),
    onLost: ({ cid, layer }, depth) => offer({ type: 'lost', depth, layer, key: null, cid }),
  })
}

/** Builds the tree, and holds only the nodes within `maxDepth` of the highest layer so far. */
async function walkBuilt(
  source: Source,
  offer: (item: TreeItem) => boolean,
  maxDepth: number,
): Promise<void> {
  const layers: (Map<Digest, Buffer> | undefined)[] = []
  const tree = new MstBuilder((digest, bytes, _, layer) => {
    const lowest = Math.max(layer, layers.length - 1) - maxDepth
    if (layer >= lowest) (layers[layer] ??= new Map()).set(digest, bytes)
    if (lowest > 0) layers.fill(undefined, 0, lowest)
  })
  await addRecords(source, (key, bytes) => tree.add(key, digestOf(bytes)))

  const walk = (digest: Digest, layer: number, depth: number): void => {
    if (!offer({ type: 'node', depth, layer, key: null, cid: cidOfDigest(digest) })) return
    const bytes = layers[layer]!.get(digest)!
    const { left, entries } = readNode(bytes, 0, bytes.length)
    if (left !== null) walk(digestAt(bytes, left), layer - 1, depth + 1)
    for (const { key, value, right } of entries) {
      offer({ type: 'record', depth: depth + 1, layer, key, cid: cidOfDigest(digestAt(bytes, value)) })
      if (right !== null) walk(digestAt(bytes, right), layer - 1, depth + 1)
    }
  }
  const root = digestAt(parseCid(tree.finish())!, 0)
  walk(root, layers.length - 1, 0)
}
