import { ByteWriter } from '../atproto/byte-writer.js'
import { CarWriter } from '../atproto/car-writer.js'
import { Car } from '../atproto/car.js'
import { digestOf } from '../atproto/cid.js'
import { MstBuilder } from '../atproto/mst-builder.js'
import { lossOf, TreeWalk } from '../atproto/mst-reader.js'
import type { Source } from '../repo/source.js'
import { CarSource } from './car-source.js'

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
  const [car, root] = source instanceof CarSource ? [source.car, source.commit.data] : await buildCar(source)
  const layers: number[] = []
  let wanted = true
  const offer = (item: TreeItem): boolean => item.depth <= maxDepth && (wanted &&= visit(item))
  new TreeWalk(car, root, {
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

async function buildCar(source: Source): Promise<[Car, string]> {
  const writer = new CarWriter()
  await addRecords(source, (key, bytes) => writer.add(key, bytes))
  const root = writer.root()
  const out = new ByteWriter()
  for (const piece of writer.pieces(Buffer.alloc(0))) out.append(piece)
  return [new Car(out.view()), root]
}
