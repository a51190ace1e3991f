// The Merkle search tree (MST) maps record keys to CIDs.
//
//   layer     The leading zero bits of a key's SHA-256, halved. A node holds keys of one layer, and
//             its subtrees are exactly one layer lower. So a set of keys has exactly one tree.
//   entry     A key, its record, and the subtree of keys between it and the next entry.
//   prefix    An entry stores only what follows the bytes that it shares with the one before.

import { sliceOf } from '../../base/byte-source.js'
import { type Digest, digestAt, digestOf, writeCid } from '../cid.js'
import type { ByteWriter } from '../value/byte-writer.js'
import { ARRAY, BYTES, MAP, NULL, UINT } from '../value/cbor.js'
import { E, K, L, LINK_BYTES, LINK_START, NO_LINK, NodeReader, ONE_LETTER, P, T, V } from './node-reader.js'

export function layerOf(key: string | Uint8Array): number {
  const digest = digestOf(key)
  let byte = 0
  while (byte < 31 && digest.charCodeAt(byte) === 0) byte++
  return (byte * 8 + Math.clz32(digest.charCodeAt(byte)) - 24) >> 1
}

export interface MstNode {
  left: Digest | null
  entries: { key: string; value: Digest; right: Digest | null }[]
  /** How a node that was read differs from the one right encoding, if it does. */
  flaw?: string
}

/** Throws `Malformed` if the bytes are no node. */
export function readNode(bytes: Buffer): MstNode {
  const node = new NodeReader()
  node.read(sliceOf(bytes))
  const linkAt = (link: number): Digest | null => (link === NO_LINK ? null : digestAt(bytes, node.cids[link]))
  const entries = node.values.map((value, entry) => ({
    key: node.keyBytes(entry).toString(),
    value: linkAt(value)!,
    right: linkAt(node.rights[entry]),
  }))
  return { left: linkAt(node.left), entries, flaw: node.flaw }
}

export function writeNode(out: ByteWriter, { left, entries }: MstNode): void {
  out.head(MAP, 2)
  writeName(out, E)
  out.head(ARRAY, entries.length)
  let previous = ''
  for (const { key, value, right } of entries) {
    // One character for each byte.
    const bytes = /^[ -~]*$/.test(key) ? key : Buffer.from(key).toString('latin1')
    const prefix = sharedLength(previous, bytes)
    previous = bytes
    out.head(MAP, 4)
    writeName(out, K)
    out.head(BYTES, bytes.length - prefix)
    out.latin1(bytes.slice(prefix))
    writeName(out, P)
    out.head(UINT, prefix)
    writeLink(out, T, right)
    writeLink(out, V, value)
  }
  writeLink(out, L, left)
}

function sharedLength(a: string, b: string): number {
  const most = Math.min(a.length, b.length)
  let length = 0
  while (length < most && a.charCodeAt(length) === b.charCodeAt(length)) length++
  return length
}

function writeName(out: ByteWriter, letter: number): void {
  const bytes = out.reserve(2)
  bytes[out.length++] = ONE_LETTER
  bytes[out.length++] = letter
}

function writeLink(out: ByteWriter, name: number, digest: Digest | null): void {
  writeName(out, name)
  if (digest === null) return out.byte(NULL)
  const bytes = out.reserve(LINK_BYTES)
  out.words.setInt32(out.length, LINK_START)
  bytes[out.length + 4] = 0
  out.length = writeCid(bytes, out.length + 5, digest)
}
