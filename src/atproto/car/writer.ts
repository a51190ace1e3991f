import { PAGE } from '../../base/limits.js'
import { ByteWriter } from '../value/byte-writer.js'
import { CID_BYTES, cidOf, type Digest, digestOf, writeCid } from '../cid.js'
import { DigestIndex } from './digest-index.js'
import { encodeRecord } from '../value/encode.js'
import { MstBuilder } from '../mst/builder.js'

/** Blocks, framed as in a CAR, one after another. */
class Frames {
  readonly #out = new ByteWriter()
  readonly #ends: number[] = []

  get size(): number {
    return this.#ends.length
  }

  add(digest: Digest, content: Uint8Array): void {
    writeBlock(this.#out, digest, content)
    this.#ends.push(this.#out.length)
  }

  copy(frame: number, out: ByteWriter): void {
    out.append(this.#out.bytes.subarray(this.#ends[frame - 1] ?? 0, this.#ends[frame]))
  }

  /** An empty index over these blocks. */
  index(): DigestIndex {
    const { bytes } = this.#out
    const cids = new Uint32Array(this.size).map((_, frame) => {
      let at = this.#ends[frame - 1] ?? 0
      while (bytes[at++] >= 0x80);
      return at
    })
    return new DigestIndex(bytes, cids)
  }
}

/**
 * Turns records that arrive in key order into a CAR in streamable order: the commit, then the tree
 * depth first, each node before what it links to. The root is known last, so all is held until then.
 */
export class CarWriter {
  readonly #records = new Frames()
  readonly #nodes = new Frames()
  /** For each node, the number of the record that it precedes. */
  readonly #firsts: number[] = []
  readonly #tree = new MstBuilder((digest, bytes, first) => {
    this.#nodes.add(digest, bytes)
    this.#firsts.push(first)
  })

  add(key: string, record: Buffer): void {
    const digest = digestOf(record)
    this.#tree.add(key, digest)
    this.#records.add(digest, record)
  }

  /** Ends the records, and returns the CID for the commit's `data`. */
  root(): string {
    return this.#tree.finish()
  }

  /** A record under several keys comes once. */
  *pieces(commit: Buffer): Generator<Buffer> {
    const out = new ByteWriter(PAGE.bytes)
    writeHeader(out, cidOf(commit))
    writeBlock(out, digestOf(commit), commit)

    const firsts = this.#firsts
    const nodes = Uint32Array.from(firsts.keys()).sort((a, b) => firsts[a] - firsts[b] || b - a)
    const count = this.#records.size
    const seen = this.#records.index()
    for (let record = 0, next = 0; record <= count; record++) {
      while (firsts[nodes[next]] === record) this.#nodes.copy(nodes[next++], out)
      if (record < count && seen.put(record) < 0) this.#records.copy(record, out)
      if (out.length > PAGE.bytes / 2 || record === count) {
        yield Buffer.from(out.view())
        out.length = 0
      }
    }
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
