import { ByteWriter } from './byte-writer.js'
import { CID_BYTES, cidOf, type Digest, digestOf, writeCid } from './cid.js'
import { DigestIndex } from './digest-index.js'
import { encodeRecord } from './encode.js'
import { MstBuilder } from './mst-builder.js'

const CHUNK = 1 << 22

/** Blocks, framed as in a CAR and packed into chunks, each with where it lies. */
class Frames {
  readonly #chunks = [new ByteWriter(CHUNK)]
  readonly #places: number[] = []

  get size(): number {
    return this.#places.length
  }

  add(digest: Digest, content: Uint8Array): void {
    let chunk = this.#chunks[this.#chunks.length - 1]
    if (chunk.length + content.length + 2 * CID_BYTES > CHUNK)
      this.#chunks.push((chunk = new ByteWriter(CHUNK)))
    this.#places.push((this.#chunks.length - 1) * CHUNK + chunk.length)
    writeBlock(chunk, digest, content)
  }

  copy(frame: number, out: ByteWriter): void {
    const number = Math.floor(this.#places[frame] / CHUNK)
    const chunk = this.#chunks[number]
    const next = this.#places[frame + 1] - number * CHUNK
    out.append(chunk.bytes.subarray(this.#places[frame] % CHUNK, next < CHUNK ? next : chunk.length))
  }
}

/**
 * Turns records that arrive in key order into a CAR in streamable order: the commit, then the tree
 * depth first, each node before what it links to. The root is known last, so all is held until then.
 */
export class CarWriter {
  readonly #records = new Frames()
  readonly #cids = new ByteWriter()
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
    this.#cids.length = writeCid(this.#cids.reserve(CID_BYTES), this.#cids.length, digest)
  }

  /** Ends the records, and returns the CID for the commit's `data`. */
  root(): string {
    return this.#tree.finish()
  }

  /** Each piece is valid until the next is asked for. A record under several keys comes once. */
  *pieces(commit: Buffer): Generator<Buffer> {
    const out = new ByteWriter(CHUNK)
    writeHeader(out, cidOf(commit))
    writeBlock(out, digestOf(commit), commit)

    const firsts = this.#firsts
    const nodes = Uint32Array.from(firsts.keys()).sort((a, b) => firsts[a] - firsts[b] || b - a)
    const count = this.#records.size
    const seen = new DigestIndex(
      this.#cids.bytes,
      new Uint32Array(count).map((_, record) => record * CID_BYTES),
    )
    for (let record = 0, next = 0; record <= count; record++) {
      while (firsts[nodes[next]] === record) this.#nodes.copy(nodes[next++], out)
      if (record < count && seen.put(record) < 0) this.#records.copy(record, out)
      if (out.length > CHUNK / 2 || record === count) {
        yield out.view()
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
