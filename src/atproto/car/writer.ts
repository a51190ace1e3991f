import { sliceOf } from '../../base/byte-source.js'
import { Spool } from '../../base/spool.js'
import { CID_BYTES, cidOf, type Digest, digestOf, writeCid } from '../cid.js'
import { MstBuilder } from '../mst/builder.js'
import { ByteWriter } from '../value/byte-writer.js'
import { encodeRecord } from '../value/encode.js'
import { IndexedBlocks } from './indexed-blocks.js'

const PIECE_BYTES = 2 ** 20
/** Nodes are read back out of order, which is slower from a file. This holds those of 400,000 records. */
const NODES_IN_MEMORY = 32 * 2 ** 20

/**
 * Turns records that arrive in key order into a CAR in streamable order: the commit, then the tree
 * depth first, each node before what it links to. The root is known last, so all is spooled until then.
 * A record under several keys comes once.
 */
export class CarWriter {
  /** Framed as in the CAR. */
  readonly #records = new Spool()
  readonly #nodes = new Spool(NODES_IN_MEMORY)
  /** For each key, where its record lies in the spool, or would if it were not a repeat. */
  readonly #recordStarts: number[] = []
  /** For each node, where it ends in its spool, and the number of the key that it precedes. */
  readonly #nodeEnds: number[] = []
  readonly #firsts: number[] = []
  readonly #frame = new ByteWriter()
  /** Of the records' CIDs, each of which is taken for a block with no content. */
  readonly #seen = new IndexedBlocks({
    read: (position) => sliceOf(Buffer.from(this.#records.read(position, CID_BYTES))),
  })
  readonly #tree = new MstBuilder((digest, bytes, first) => {
    this.#nodes.append(this.#framed(digest, bytes))
    this.#nodeEnds.push(this.#nodes.size)
    this.#firsts.push(first)
  })

  add(key: string, record: Buffer): void {
    const digest = digestOf(record)
    const start = this.#records.size
    this.#recordStarts.push(start)
    this.#tree.add(key, digest)
    const frame = this.#framed(digest, record)
    const cidAt = frame.length - record.length - CID_BYTES
    if (this.#seen.find(this.#frame.words, cidAt) >= 0) return
    this.#records.append(frame)
    this.#seen.add(this.#frame.words, cidAt, start + cidAt, CID_BYTES)
  }

  /** Ends the records, and returns the CID for the commit's `data`. */
  root(): string {
    return this.#tree.finish()
  }

  *pieces(commit: Buffer): Generator<Buffer> {
    const out = new ByteWriter(2 * PIECE_BYTES)
    writeHeader(out, cidOf(commit))
    writeBlock(out, digestOf(commit), commit)
    for (const part of this.#parts()) {
      out.append(part)
      if (out.length < PIECE_BYTES) continue
      yield Buffer.from(out.view())
      out.length = 0
    }
    if (out.length > 0) yield out.view()
  }

  /** Frees the temporary files. */
  close(): void {
    this.#records.close()
    this.#nodes.close()
  }

  /** The records as they lie, with each node put in before the first record of its subtree. */
  *#parts(): Generator<Buffer> {
    const firsts = this.#firsts
    // Of the nodes before one record, the highest was made last.
    const nodes = Uint32Array.from(firsts.keys()).sort((a, b) => firsts[a] - firsts[b] || b - a)
    const { size } = this.#records
    let next = 0
    for (let start = 0; start === 0 || start < size; start += PIECE_BYTES) {
      const records = this.#records.read(start, Math.min(PIECE_BYTES, size - start))
      let done = 0
      for (; next < nodes.length; next++) {
        const place = (this.#recordStarts[firsts[nodes[next]]] ?? 0) - start
        if (place > records.length) break
        if (place > done) yield records.subarray(done, place)
        done = place
        yield this.#node(nodes[next])
      }
      yield records.subarray(done)
    }
  }

  #node(number: number): Buffer {
    const start = number > 0 ? this.#nodeEnds[number - 1] : 0
    return this.#nodes.read(start, this.#nodeEnds[number] - start)
  }

  #framed(digest: Digest, content: Uint8Array): Buffer {
    this.#frame.length = 0
    writeBlock(this.#frame, digest, content)
    return this.#frame.view()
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
