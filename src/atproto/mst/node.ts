// The Merkle search tree (MST) maps record keys to CIDs.
//
//   layer     The leading zero bits of a key's SHA-256, halved. A node holds keys of one layer, and
//             its subtrees are exactly one layer lower. So a set of keys has exactly one tree.
//   entry     A key, its record, and the subtree of keys between it and the next entry.
//   prefix    An entry stores only what follows the bytes that it shares with the one before.

import { isUtf8 } from 'node:buffer'
import { LIMITS } from '../../base/limits.js'
import type { ByteWriter } from '../value/byte-writer.js'
import { ARRAY, BYTES, CborReader, Malformed, MAP, NULL, TAG, TEXT, UINT } from '../value/cbor.js'
import { CID_BYTES, type Digest, digestOf, isBlockCid, writeCid } from '../cid.js'

export function layerOf(key: string): number {
  const digest = digestOf(key)
  let byte = 0
  while (byte < 31 && digest.charCodeAt(byte) === 0) byte++
  return (byte * 8 + Math.clz32(digest.charCodeAt(byte)) - 24) >> 1
}

/** A link is a digest when writing. When reading it is the offset of its CID, so nothing is copied. */
export interface MstNode<Link> {
  left: Link | null
  entries: { key: string; value: Link; right: Link | null }[]
}

export interface ParsedNode extends MstNode<number> {
  /** How the node, though readable, differs from the one right encoding. */
  flaw?: string
}

const key = Buffer.alloc(LIMITS.keyBytes)
const [E, K, L, P, T, V] = Buffer.from('eklptv')

/** Throws `Malformed` if the bytes are no node. */
export function readNode(bytes: Buffer, start: number, end: number): ParsedNode {
  const reader = new CborReader(bytes, start, end)
  const node: ParsedNode = { left: null, entries: [], flaw: undefined }
  let names = 0
  for (let fields = reader.expect(MAP, 'it'); fields > 0; fields--) {
    const name = readName(reader)
    if (name === L) node.left = readLink(reader)
    else if (name === E && node.entries.length === 0) readEntries(reader, node)
    else throw new Malformed('it has an unknown field')
    names = names * 256 + name
  }
  if (names !== E * 256 + L || !reader.shortest || reader.position < end) node.flaw ??= NOT_CANONICAL
  return node
}

const NOT_CANONICAL = 'its fields are missing, unsorted or padded'

function readEntries(reader: CborReader, node: ParsedNode): void {
  const { bytes } = reader
  const count = reader.expect(ARRAY, 'its list of entries')
  if (count > LIMITS.mstWidth) {
    throw new Malformed(`it has ${count} entries, and the limit is ${LIMITS.mstWidth}`)
  }
  for (let i = 0, length = 0; i < count; i++) {
    let names = 0
    let prefix = 0
    let suffix = 0
    let suffixLength = 0
    let value: number | null = null
    let right: number | null = null
    for (let fields = reader.expect(MAP, 'an entry'); fields > 0; fields--) {
      const name = readName(reader)
      if (name === K) suffix = reader.take((suffixLength = reader.expect(BYTES, 'a key')))
      else if (name === P) prefix = reader.expect(UINT, 'a prefix length')
      else if (name === T) right = readLink(reader)
      else if (name === V) value = readLink(reader)
      else throw new Malformed('an entry has an unknown field')
      names = names * 256 + name
    }
    if (value === null) throw new Malformed('an entry has no record')
    if (prefix > length) throw new Malformed('an entry shares more bytes than the key before it has')
    if (prefix + suffixLength > key.length) {
      throw new Malformed(`it has a key of more than ${key.length} bytes`)
    }
    if (names !== ((K * 256 + P) * 256 + T) * 256 + V) node.flaw ??= NOT_CANONICAL
    if (prefix < length && suffixLength > 0 && key[prefix] === bytes[suffix]) {
      node.flaw ??= 'the prefix compression of its keys is not complete'
    }

    for (let at = 0; at < suffixLength; at++) key[prefix + at] = bytes[suffix + at]
    length = prefix + suffixLength
    const text = key.toString('utf8', 0, length)
    if (text.includes('\ufffd') && !isUtf8(key.subarray(0, length))) {
      throw new Malformed('it has a key that is not UTF-8')
    }
    node.entries.push({ key: text, value, right })
  }
}

function readName(reader: CborReader): number {
  if (reader.expect(TEXT, 'a field name') !== 1) throw new Malformed('it has an unknown field')
  return reader.bytes[reader.take(1)]
}

function readLink(reader: CborReader): number | null {
  if (reader.bytes[reader.position] === NULL) {
    reader.take(1)
    return null
  }
  reader.expect(TAG, 'a link')
  const cid = reader.link()
  if (reader.position - cid === CID_BYTES && isBlockCid(reader.bytes, cid)) return cid
  throw new Malformed('it has a link that is not to DAG-CBOR by SHA-256')
}

export function writeNode(out: ByteWriter, { left, entries }: MstNode<Digest>): void {
  out.latin1('\xa2\x61e')
  out.head(ARRAY, entries.length)
  let previous = ''
  for (const { key, value, right } of entries) {
    const bytes = /^[ -~]*$/.test(key) ? key : Buffer.from(key).toString('latin1')
    let prefix = 0
    while (prefix < bytes.length && bytes.charCodeAt(prefix) === previous.charCodeAt(prefix)) prefix++
    previous = bytes
    out.latin1('\xa4\x61k')
    out.head(BYTES, bytes.length - prefix)
    out.latin1(bytes.slice(prefix))
    out.latin1('\x61p')
    out.head(UINT, prefix)
    writeLink(out, '\x61t', right)
    writeLink(out, '\x61v', value)
  }
  writeLink(out, '\x61l', left)
}

function writeLink(out: ByteWriter, name: string, digest: Digest | null): void {
  out.latin1(name)
  if (digest === null) return out.byte(NULL)
  out.latin1('\xd8\x2a\x58\x25\0')
  out.length = writeCid(out.reserve(CID_BYTES), out.length, digest)
}
