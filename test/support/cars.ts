import { ByteWriter } from '../../src/atproto/value/byte-writer.js'
import { writeBlock, writeHeader } from '../../src/atproto/car/writer.js'
import { cidOf, digestOf } from '../../src/atproto/cid.js'
import { signCommit } from '../../src/atproto/commit.js'
import { encodeRecord } from '../../src/atproto/value/encode.js'
import { readSigningKey } from '../../src/atproto/signing-keys.js'
import { MstBuilder } from '../../src/atproto/mst/builder.js'
import { formatTid } from '../../src/atproto/tid.js'
import { compareKeys } from '../../src/base/key-order.js'

export const DID = 'did:plc:aaaaaaaaaaaaaaaaaaaaaaaa'
export const NOTE = 'com.example.note'
export const KEY_HEX = '5a'.repeat(32)
export const signer = await readSigningKey(KEY_HEX)

/** Revs in 2020, a second apart. */
export const rev = (number) => formatTid(1.6e15 + number * 1e6, 0)

export const note = (text, more = {}) => ({ $type: NOTE, text, ...more })

/** `{'com.example.note/n00': {...}, ...}` */
export function notes(count) {
  const rkey = (number) => `n${String(number).padStart(String(count).length, '0')}`
  return Object.fromEntries(
    Array.from({ length: count }, (_, number) => [`${NOTE}/${rkey(number)}`, note(`note ${number}`)]),
  )
}

/** The blocks of a signed repo. A record is a value, or bytes to be taken as they are. */
export async function blocksOf(records, { did = DID, revision = 1 } = {}) {
  const nodes = []
  const tree = new MstBuilder((_, bytes) => nodes.push(Buffer.from(bytes)))
  const entries = (Array.isArray(records) ? records : Object.entries(records)).sort(([a], [b]) =>
    compareKeys(a, b),
  )
  const leaves = entries.map(([key, record]) => {
    const bytes = Buffer.isBuffer(record) ? record : encodeRecord(record)
    tree.add(key, digestOf(bytes))
    return bytes
  })
  const data = tree.finish()
  return { commit: (await signCommit(did, data, rev(revision), signer)).bytes, data, nodes, leaves }
}

/** A block is its bytes, or `[original, bytes]` for bytes under another's CID. */
export function pack(root, blocks) {
  const out = new ByteWriter()
  writeHeader(out, cidOf(root))
  for (const block of blocks) {
    const [original, bytes] = Array.isArray(block) ? block : [block, block]
    writeBlock(out, digestOf(original), bytes)
  }
  return out.view()
}

/** `alter` may drop, change or reorder the blocks. */
export async function carOf(records, { alter = (blocks) => blocks, ...options } = {}) {
  const parts = await blocksOf(records, options)
  return pack(parts.commit, alter([parts.commit, ...parts.nodes, ...parts.leaves], parts))
}

/** A signed repo around hand-made nodes, of which the last is the root. */
export async function carOfNodes(nodes, leaves = []) {
  const { bytes } = await signCommit(DID, cidOf(nodes.at(-1)), rev(1), signer)
  return pack(bytes, [bytes, ...nodes, ...leaves])
}

export function didDocument(did, pds, didKey = signer.didKey) {
  return {
    '@context': ['https://www.w3.org/ns/did/v1'],
    id: did,
    verificationMethod: [
      { id: `${did}#atproto`, type: 'Multikey', controller: did, publicKeyMultibase: didKey.slice(8) },
    ],
    service: [{ id: '#atproto_pds', type: 'AtprotoPersonalDataServer', serviceEndpoint: pds }],
  }
}
