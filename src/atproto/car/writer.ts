import { type Slice, sliceOf } from '../../base/byte-source.js'
import { Spool, SpoolReader } from '../../base/spool.js'
import { CID_BYTES, cidOf, type Digest, digestOf, writeCid } from '../cid.js'
import { MstBuilder } from '../mst/builder.js'
import { ByteWriter } from '../value/byte-writer.js'
import { encodeRecord } from '../value/encode.js'
import { IndexedBlocks } from './indexed-blocks.js'

const PIECE_BYTES = 2 ** 20
/** Before each node in its spool: its place, and its length with its frame. */
const NODE_HEAD_BYTES = 12

/**
 * Turns records that arrive in key order into a CAR in streamable order: the commit, then the tree
 * depth first, each node before what it links to. The root is known last, so all is spooled until then.
 * A record under several keys comes once.
 */
export class CarWriter {
  /** Framed as in the CAR. A node's place is the position in here before which it goes. */
  readonly #records = new Spool()
  /** For each layer its nodes, which are made in the order in which they are needed. */
  readonly #layers: Spool[] = []
  /** Of the records' CIDs, each of which is taken for a block with no content. */
  readonly #seen: IndexedBlocks
  readonly #tree = new MstBuilder((digest, bytes, place, layer) => this.#addNode(digest, bytes, place, layer))
  /** Records on their way to the spool. */
  readonly #recent = new ByteWriter()
  readonly #node = new ByteWriter()

  /** A good guess at the number of records saves memory. */
  constructor(expected = 0) {
    const read = (position: number): Slice => {
      const start = position - this.#records.size
      const cid =
        start < 0
          ? this.#records.read(position, CID_BYTES)
          : this.#recent.bytes.subarray(start, start + CID_BYTES)
      return sliceOf(Buffer.from(cid))
    }
    this.#seen = new IndexedBlocks({ read }, expected)
  }

  /** Give the record's digest if it is known, which saves hashing. */
  add(key: string, record: Buffer, digest = digestOf(record)): void {
    const recent = this.#recent
    const start = recent.length
    this.#tree.position = this.#records.size + start
    this.#tree.add(key, digest)
    writeBlock(recent, digest, record)
    const cidAt = recent.length - record.length - CID_BYTES
    if (this.#seen.find(recent.words, cidAt) >= 0) recent.length = start
    else this.#seen.add(recent.words, cidAt, this.#records.size + cidAt, CID_BYTES)
    if (recent.length > PIECE_BYTES / 4) this.#flush()
  }

  /** Ends the records, and returns the CID for the commit's `data`. */
  root(): string {
    this.#flush()
    return this.#tree.finish()
  }

  *pieces(commit: Buffer): Generator<Buffer, undefined> {
    const out = new ByteWriter(2 * PIECE_BYTES)
    writeHeader(out, cidOf(commit))
    writeBlock(out, digestOf(commit), commit)
    const records = new SpoolReader(this.#records)
    const layers = this.#layers.map((spool) => new NodeQueue(spool))
    while (!records.isDone || layers.some((layer) => layer.place !== Infinity)) {
      fillPiece(out, records, layers)
      yield Buffer.from(out.view())
      out.length = 0
    }
  }

  /** Frees the temporary files. */
  close(): void {
    for (const spool of [this.#records, ...this.#layers]) spool.close()
  }

  #addNode(digest: Digest, bytes: Buffer, place: number, layer: number): void {
    const node = this.#node
    node.length = NODE_HEAD_BYTES
    writeBlock(node, digest, bytes)
    node.words.setFloat64(0, place)
    node.words.setUint32(8, node.length - NODE_HEAD_BYTES)
    while (this.#layers.length <= layer) this.#layers.push(new Spool())
    this.#layers[layer].append(node.view())
  }

  #flush(): void {
    this.#records.append(this.#recent.view())
    this.#recent.length = 0
  }
}

/** Takes the records as they lie, and puts each node in at its place. */
function fillPiece(out: ByteWriter, records: SpoolReader, layers: NodeQueue[]): void {
  while (out.length < PIECE_BYTES) {
    // Of the nodes with one place, the highest goes first.
    let next = layers[0]
    for (const layer of layers) if (layer.place <= next.place) next = layer
    const before = Math.min(next.place, records.size) - records.position
    if (before > 0) out.append(records.take(Math.min(before, PIECE_BYTES)))
    else if (next.place !== Infinity) out.append(next.take())
    else return
  }
}

class NodeQueue {
  /** Of the next node, or Infinity. */
  place = 0
  #length = 0
  readonly #reader: SpoolReader

  constructor(spool: Spool) {
    this.#reader = new SpoolReader(spool)
    this.#readHead()
  }

  take(): Buffer {
    const frame = this.#reader.take(this.#length)
    this.#readHead()
    return frame
  }

  #readHead(): void {
    const head = this.#reader.isDone ? undefined : this.#reader.take(NODE_HEAD_BYTES)
    this.place = head?.readDoubleBE(0) ?? Infinity
    this.#length = head?.readUInt32BE(8) ?? 0
  }
}

export function writeHeader(out: ByteWriter, root: string): void {
  const header = encodeRecord({ version: 1, roots: [{ $link: root }] })
  writeLength(out, header.length)
  out.append(header)
}

export function writeBlock(out: ByteWriter, digest: Digest, content: Uint8Array): void {
  writeLength(out, CID_BYTES + content.length)
  out.length = writeCid(out.reserve(CID_BYTES), out.length, digest)
  out.append(content)
}

function writeLength(out: ByteWriter, length: number): void {
  for (; length >= 0x80; length >>>= 7) out.byte((length & 0x7f) | 0x80)
  out.byte(length)
}
