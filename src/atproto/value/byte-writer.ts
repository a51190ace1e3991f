import { wordsOf } from '../../base/byte-source.js'
import { checkSize, LIMITS, PAGE } from '../../base/limits.js'

/** 1 for the characters that need no escaping in JSON or TSV: printable ASCII, less quote and backslash. */
export const PLAIN = new Uint8Array(256).fill(1, 0x20, 0x7f).fill(0, 0x22, 0x23).fill(0, 0x5c, 0x5d)

/** Appends to one buffer, which grows as needed. */
export class ByteWriter {
  bytes: Buffer
  /** The same bytes, to be written several at a time. */
  words: DataView
  length = 0
  #shared: SharedArrayBuffer | undefined

  /** A large buffer is shared memory, so that a second thread can read it. */
  constructor(capacity = 1024) {
    this.bytes =
      capacity > PAGE.bytes ? Buffer.from(new SharedArrayBuffer(capacity)) : Buffer.allocUnsafe(capacity)
    this.words = wordsOf(this.bytes)
  }

  /** Makes room for `count` more bytes, and returns the buffer that has it. */
  reserve(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.#grow(this.length + count)
    return this.bytes
  }

  /** A large buffer grows in place, so it never exists twice. */
  #grow(needed: number): void {
    checkSize('the data', needed, LIMITS.fileBytes)
    const size = Math.min(Math.max(this.bytes.length * 2, needed), LIMITS.fileBytes)
    const old = this.bytes
    const inPlace = this.#shared !== undefined
    if (size > PAGE.bytes) {
      ;(this.#shared ??= new SharedArrayBuffer(0, { maxByteLength: LIMITS.fileBytes })).grow(size)
    }
    this.bytes = this.#shared ? Buffer.from(this.#shared, 0, size) : Buffer.allocUnsafe(size)
    this.words = wordsOf(this.bytes)
    if (!inPlace) old.copy(this.bytes, 0, 0, this.length)
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value
  }

  /** The shortest CBOR head for an argument. */
  head(major: number, argument: number): void {
    if (argument < 24) return this.byte((major << 5) | argument)
    const log = argument < 0x100 ? 0 : argument < 0x10000 ? 1 : argument < 2 ** 32 ? 2 : 3
    this.byte((major << 5) | (24 + log))
    const bytes = this.reserve(8)
    this.length =
      log < 3
        ? bytes.writeUIntBE(argument, this.length, 1 << log)
        : bytes.writeBigUInt64BE(BigInt(argument), this.length)
  }

  append(bytes: Uint8Array): void {
    this.reserve(bytes.length).set(bytes, this.length)
    this.length += bytes.length
  }

  text(text: string): void {
    this.length += this.reserve(text.length * 3).write(text, this.length)
  }

  /** For short ASCII and latin1 text, where a loop beats the call into Node. */
  latin1(text: string): void {
    const bytes = this.reserve(text.length)
    for (let i = 0, at = this.length; i < text.length; i++) bytes[at++] = text.charCodeAt(i)
    this.length += text.length
  }

  /** Writes the text if all of it is `PLAIN`, and says whether it was. */
  plain(text: string): boolean {
    const bytes = this.reserve(text.length)
    const start = this.length
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i)
      if (code > 0x7f || PLAIN[code] === 0) return false
      bytes[start + i] = code
    }
    this.length += text.length
    return true
  }

  /** Valid until the next write. */
  view(): Buffer {
    return this.bytes.subarray(0, this.length)
  }
}
