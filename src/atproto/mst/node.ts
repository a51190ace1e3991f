// The Merkle search tree (MST) maps record keys to CIDs.
//
//   layer     The leading zero bits of a key's SHA-256, halved. A node holds keys of one layer, and
//             its subtrees are exactly one layer lower. So a set of keys has exactly one tree.
//   entry     A key, its record, and the subtree of keys between it and the next entry.
//   prefix    An entry stores only what follows the bytes that it shares with the one before.

import { sliceOf } from '../../base/byte-source.js'
import { CID_BYTES, type Digest, digestAt, digestOf, writeCid } from '../cid.js'
import type { ByteWriter } from '../value/byte-writer.js'
import { ARRAY, BYTES, NULL, UINT } from '../value/cbor.js'
import { NO_LINK, NodeReader } from './node-reader.js'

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
