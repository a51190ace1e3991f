import { isUtf8 } from 'node:buffer'
import { type Slice, wordsOf } from '../../base/byte-source.js'
import { LIMITS } from '../../base/limits.js'
import { ByteWriter } from '../value/byte-writer.js'
import { ARRAY, BYTES, CborReader, Malformed, MAP, NULL, TAG, TEXT, UINT } from '../value/cbor.js'
import { CID_BYTES, isBlockCid } from '../cid.js'

/** In place of a link that is null. */
export const NO_LINK = -1

export const [E, K, L, P, T, V] = Buffer.from('eklptv')
// The names of a map's fields are gathered into one number, to be compared with these.
const NODE_FIELDS = E * 256 + L
const ENTRY_FIELDS = ((K * 256 + P) * 256 + T) * 256 + V
export const ONE_LETTER = (TEXT << 5) | 1
/** A link is tag 42, the head of 37 bytes, a zero and the CID. */
export const LINK_START = 0xd82a5825 | 0
const CID_START = 0x01711220
export const LINK_BYTES = 5 + CID_BYTES
const NOT_CANONICAL = 'its fields are missing, unsorted or padded'

/**
 * Reads one node after another in place, with no object or string for an entry. A link is an index
 * into `cids`. All of it is valid until the next `read`.
 */
export class NodeReader {
  bytes: Buffer = Buffer.alloc(0)
  words = wordsOf(this.bytes)
  left = NO_LINK
  /** The number of entries. The arrays below may be longer. */
  width = 0
  readonly values: number[] = []
  readonly rights: number[] = []
  /** For each link, where its CID lies in `bytes`. */
  readonly cids: number[] = []
  /** For each link, the number of its block. Whoever has the store fills it in. */
  readonly blocks: number[] = []
  linkCount = 0
  /** Whole keys, one after another: that of entry `n` is from `keyBounds[n]` to `keyBounds[n + 1]`. */
  readonly keys = new ByteWriter()
  readonly keyBounds = [0]
  /** How the node, though readable, differs from the one right encoding. */
  flaw: string | undefined
  #isAscii = true
  readonly #cbor = new CborReader(this.bytes)

  /** Throws `Malformed` if the bytes are no node. */
  read({ bytes, words, start, end }: Slice): void {
    const cbor = this.#cbor.reset(bytes, start, end)
    this.bytes = bytes
    this.words = words
    this.left = NO_LINK
    this.width = this.linkCount = 0
    this.keys.length = 0
    this.flaw = undefined
    this.#isAscii = true
    let names = 0
    for (let fields = cbor.expect(MAP, 'it'); fields > 0; fields--) {
      const name = readName(cbor)
      if (name === L) this.left = this.#readLink()
      else if (name === E && this.width === 0) this.#readEntries()
      else throw new Malformed('it has an unknown field')
      names = names * 256 + name
    }
    if (names !== NODE_FIELDS || !cbor.shortest || cbor.position < end) this.flaw ??= NOT_CANONICAL
  }

  keyBytes(entry: number): Buffer {
    return this.keys.bytes.subarray(this.keyBounds[entry], this.keyBounds[entry + 1])
  }

  #readEntries(): void {
    const count = this.#cbor.expect(ARRAY, 'its list of entries')
    if (count > LIMITS.mstWidth) {
      throw new Malformed(`it has ${count} entries, and the limit is ${LIMITS.mstWidth}`)
    }
    for (; this.width < count; this.width++) this.#readEntry()
  }

  #readEntry(): void {
    const cbor = this.#cbor
    let names = 0
    let prefix = 0
    let suffix = 0
    let suffixLength = 0
    let value = NO_LINK
    let right = NO_LINK
    for (let fields = cbor.expect(MAP, 'an entry'); fields > 0; fields--) {
      const name = readName(cbor)
      if (name === K) {
        suffixLength = cbor.expect(BYTES, 'a key')
        suffix = cbor.take(suffixLength)
      } else if (name === P) prefix = cbor.expect(UINT, 'a prefix length')
      else if (name === T) right = this.#readLink()
      else if (name === V) value = this.#readLink()
      else throw new Malformed('an entry has an unknown field')
      names = names * 256 + name
    }
    if (value === NO_LINK) throw new Malformed('an entry has no record')
    if (names !== ENTRY_FIELDS) this.flaw ??= NOT_CANONICAL
    this.values[this.width] = value
    this.rights[this.width] = right
    this.#addKey(prefix, suffix, suffixLength)
  }

  #addKey(prefix: number, suffix: number, suffixLength: number): void {
    const { bytes, width } = this
    const start = this.keys.length
    const previous = width > 0 ? this.keyBounds[width - 1] : start
    if (prefix > start - previous) {
      throw new Malformed('an entry shares more bytes than the key before it has')
    }
    if (prefix + suffixLength > LIMITS.keyBytes) {
      throw new Malformed(`it has a key of more than ${LIMITS.keyBytes} bytes`)
    }
    const keys = this.keys.reserve(prefix + suffixLength + 4)
    if (prefix < start - previous && suffixLength > 0 && keys[previous + prefix] === bytes[suffix]) {
      this.flaw ??= 'the prefix compression of its keys is not complete'
    }

    // The copy may run up to three bytes over, which the suffix or the next key then covers.
    const { words } = this.keys
    for (let i = 0; i < prefix; i += 4) words.setInt32(start + i, words.getInt32(previous + i, true), true)
    let end = start + prefix
    for (let i = 0; i < suffixLength; i++) {
      keys[end++] = bytes[suffix + i]
      if (bytes[suffix + i] > 0x7f) this.#isAscii = false
    }
    this.keys.length = end
    this.keyBounds[width + 1] = end
    if (!this.#isAscii && !isUtf8(this.keyBytes(width))) throw new Malformed('it has a key that is not UTF-8')
  }

  #readLink(): number {
    const cbor = this.#cbor
    const { position } = cbor
    if (position < cbor.end && cbor.bytes[position] === NULL) {
      cbor.position++
      return NO_LINK
    }
    const isUsual =
      position + LINK_BYTES <= cbor.end &&
      this.words.getInt32(position) === LINK_START &&
      cbor.bytes[position + 4] === 0 &&
      this.words.getInt32(position + 5) === CID_START
    if (isUsual) cbor.position += LINK_BYTES
    else readUnusualLink(cbor)
    this.cids[this.linkCount] = cbor.position - CID_BYTES
    return this.linkCount++
  }
}

// Names and links are first compared with their one right encoding, which is far quicker than parsing them.

function readName(cbor: CborReader): number {
  const { bytes, position } = cbor
  if (position + 2 > cbor.end || bytes[position] !== ONE_LETTER) return readUnusualName(cbor)
  cbor.position += 2
  return bytes[position + 1]
}

function readUnusualName(cbor: CborReader): number {
  if (cbor.expect(TEXT, 'a field name') !== 1) throw new Malformed('it has an unknown field')
  return cbor.bytes[cbor.take(1)]
}

function readUnusualLink(cbor: CborReader): void {
  cbor.expect(TAG, 'a link')
  const cid = cbor.link()
  if (cbor.position - cid !== CID_BYTES || !isBlockCid(cbor.bytes, cid)) {
    throw new Malformed('it has a link that is not to DAG-CBOR by SHA-256')
  }
}
