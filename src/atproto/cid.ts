/** Every block of a repo has a CID of this form: version 1, DAG-CBOR, SHA-256, then 32 bytes of digest. */
const CID_PREFIX = Buffer.from([0x01, 0x71, 0x12, 0x20])
export const CID_BYTES = 36

/** A SHA-256 digest as 32 latin1 characters, which Node makes much faster than a Buffer. */
export type Digest = string

/** Loaded on first use: `get` hashes nothing, and starts a tenth sooner without it. */
let hash: typeof import('node:crypto').hash | undefined

export function digestOf(data: Uint8Array | string): Digest {
  hash ??= process.getBuiltinModule('node:crypto').hash
  return hash('sha256', data, 'binary')
}

export function isBlockCid(bytes: Uint8Array, at: number): boolean {
  return bytes[at] === 0x01 && bytes[at + 1] === 0x71 && bytes[at + 2] === 0x12 && bytes[at + 3] === 0x20
}

/** Writes the binary CID for a digest, and returns where it ends. */
export function writeCid(target: Uint8Array, at: number, digest: Digest): number {
  for (let i = 0; i < 4; i++) target[at++] = CID_PREFIX[i]
  for (let i = 0; i < 32; i++) target[at++] = digest.charCodeAt(i)
  return at
}

export function digestAt(bytes: Buffer, cid: number): Digest {
  return bytes.toString('latin1', cid + 4, cid + CID_BYTES)
}

const BASE32 = 'abcdefghijklmnopqrstuvwxyz234567'

const ALPHABET = Buffer.from(BASE32)
const VALUES = new Uint8Array(128)
ALPHABET.forEach((character, value) => (VALUES[character] = value))
const [BASE32_MARK] = Buffer.from('b')
/** Room for the longest CID that `isCid` takes. */
const spelling = Buffer.alloc(256)

export function formatCid(binary: Uint8Array, start = 0, end = binary.length): string {
  return spelling.toString('latin1', 0, spellCid(spelling, 0, binary, start, end))
}

/** Writes a binary CID's text at `at`, and returns where that ends. */
export function spellCid(
  target: Uint8Array,
  at: number,
  binary: Uint8Array,
  start: number,
  end: number,
): number {
  target[at++] = BASE32_MARK
  // Five bytes make eight characters. Taking them together is twice as fast.
  for (; start + 5 <= end; start += 5, at += 8) {
    const high = (binary[start] << 12) | (binary[start + 1] << 4) | (binary[start + 2] >> 4)
    const low = ((binary[start + 2] & 15) << 16) | (binary[start + 3] << 8) | binary[start + 4]
    spellTwentyBits(target, at, high)
    spellTwentyBits(target, at + 4, low)
  }
  let held = 0
  let bits = 0
  for (let i = start; i < end; i++) {
    held = (held << 8) | binary[i]
    target[at++] = ALPHABET[(held >>> (bits += 3)) & 31]
    if (bits >= 5) target[at++] = ALPHABET[(held >>> (bits -= 5)) & 31]
  }
  if (bits > 0) target[at++] = ALPHABET[(held << (5 - bits)) & 31]
  return at
}

function spellTwentyBits(target: Uint8Array, at: number, bits: number): void {
  target[at] = ALPHABET[bits >> 15]
  target[at + 1] = ALPHABET[(bits >> 10) & 31]
  target[at + 2] = ALPHABET[(bits >> 5) & 31]
  target[at + 3] = ALPHABET[bits & 31]
}

const scratch = new Uint8Array(CID_BYTES)

export function cidOfDigest(digest: Digest): string {
  writeCid(scratch, 0, digest)
  return formatCid(scratch)
}

/** For a CID that is known to be a block's. */
export function digestOfCid(cid: string): Digest {
  return digestAt(parseCid(cid)!, 0)
}

export function cidOf(block: Uint8Array): string {
  return cidOfDigest(digestOf(block))
}

/** The bytes of a version 1 CID in base32, or undefined if the text is not one. */
export function parseCid(text: string): Buffer | undefined {
  if (!/^b[a-z2-7]{7,200}$/.test(text)) return undefined
  const binary = Buffer.allocUnsafe(((text.length - 1) * 5) >> 3)
  for (let i = 1, held = 0, bits = 0, at = 0; i < text.length; i++) {
    held = (held << 5) | VALUES[text.charCodeAt(i)]
    if ((bits += 5) >= 8) binary[at++] = held >>> (bits -= 8)
  }
  return isCid(binary) && formatCid(binary) === text ? binary : undefined
}

export function isCid(binary: Uint8Array): boolean {
  return binary[0] === 1 && binary.length <= 125 && endOfCid(binary, 0) === binary.length
}

/** Where the binary CID at `at` ends, whatever its version, codec and hash. NaN if there is none. */
export function endOfCid(bytes: Uint8Array, at: number): number {
  if (bytes[at] === 0x12 && bytes[at + 1] === 0x20) return at + 34
  if (bytes[at++] !== 1) return NaN
  for (let varints = 0; varints < 2; at++) {
    if (at >= bytes.length) return NaN
    if (bytes[at] < 0x80) varints++
  }
  return bytes[at] < 0x80 ? at + 1 + bytes[at] : NaN
}
