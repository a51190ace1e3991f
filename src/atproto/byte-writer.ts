/** Appends to one buffer, which grows as needed. */
export class ByteWriter {
  bytes: Buffer
  length = 0

  constructor(capacity = 1024) {
    this.bytes = Buffer.allocUnsafe(capacity)
  }

  /** Makes room for `count` more bytes, and returns the buffer that has it. */
  reserve(count: number): Buffer {
    if (this.length + count > this.bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.bytes.length * 2, this.length + count))
      this.bytes.copy(larger, 0, 0, this.length)
      this.bytes = larger
    }
    return this.bytes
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
    for (let i = 0; i < text.length; i++) bytes[this.length + i] = text.charCodeAt(i)
    this.length += text.length
  }

  /** Valid until the next write. */
  view(): Buffer {
    return this.bytes.subarray(0, this.length)
  }
}
