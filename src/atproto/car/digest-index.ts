/** How many lookups `findAll` has under way at once. */
const BATCH = 128

/**
 * Finds blocks by the bytes of their CIDs, without the string that a Map would need for each.
 */
export class DigestIndex {
  readonly #view: DataView
  readonly #cids: Uint32Array
  /** Pairs of a block's number plus one, and its hash, which spares a look at the CIDs of others. */
  readonly #slots: Int32Array
  /** Random, so that no file can be made to fill one slot. */
  readonly #seed = (Math.random() * 2 ** 32) | 0

  /** `cids[n]` is where the CID of block `n` starts in `bytes`. */
  constructor(bytes: Uint8Array, cids: Uint32Array) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    this.#cids = cids
    this.#slots = new Int32Array(2 * 2 ** Math.ceil(Math.log2(cids.length * 1.25 + 2)))
  }

  /** The block whose CID equals the one at `cid` in `view`, or -1. */
  find(cid: number, view = this.#view): number {
    return this.#slots[this.#slot(view, cid, this.#hash(view, cid))] - 1
  }

  /**
   * As `find` for each of `cids`, which are offsets in the bytes of `owner`. Each step is taken for a
   * batch at a time, so that the waits for memory overlap: in a shuffled file that nearly halves the time.
   */
  findAll(cids: ArrayLike<number>, owner: DigestIndex = this): Int32Array {
    const view = owner.#view
    const found = new Int32Array(cids.length)
    const hashes = new Int32Array(BATCH)
    const mask = this.#slots.length - 2
    for (let start = 0; start < cids.length; start += BATCH) {
      const count = Math.min(BATCH, cids.length - start)
      // Until the last step, `found` only takes reads whose purpose is to bring memory into the cache.
      for (let i = 0; i < count; i++) {
        found[start + i] = view.getInt8(cids[start + i] + 4) + view.getInt8(cids[start + i] + 35)
      }
      for (let i = 0; i < count; i++) hashes[i] = this.#hash(view, cids[start + i])
      for (let i = 0; i < count; i++) found[start + i] = this.#slots[hashes[i] & mask]
      for (let i = 0; i < count; i++) found[start + i] = this.#cids[found[start + i] - 1] ?? 0
      for (let i = 0; i < count; i++) {
        found[start + i] = this.#view.getInt8(found[start + i]) + this.#view.getInt8(found[start + i] + 35)
      }
      for (let i = 0; i < count; i++) {
        found[start + i] = this.#slots[this.#slot(view, cids[start + i], hashes[i])] - 1
      }
    }
    return found
  }

  /** Makes `block` the one found under its CID, and returns the one that was, or -1. */
  put(block: number): number {
    const hash = this.#hash(this.#view, this.#cids[block])
    const slot = this.#slot(this.#view, this.#cids[block], hash)
    const previous = this.#slots[slot] - 1
    this.#slots[slot] = block + 1
    this.#slots[slot + 1] = hash
    return previous
  }

  #hash(view: DataView, cid: number): number {
    let hash = this.#seed
    for (let at = cid + 4; at < cid + 36; at += 4) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ view.getInt32(at), 0x2c1b3c6d)
    }
    return hash ^ (hash >>> 15)
  }

  #slot(view: DataView, cid: number, hash: number): number {
    const mask = this.#slots.length - 2
    for (let slot = hash & mask; ; slot = (slot + 2) & mask) {
      if (this.#slots[slot] === 0) return slot
      if (this.#slots[slot + 1] !== hash) continue
      const candidate = this.#cids[this.#slots[slot] - 1]
      let same = 0
      while (same < 36 && this.#view.getInt32(candidate + same) === view.getInt32(cid + same)) same += 4
      if (same === 36) return slot
    }
  }
}
