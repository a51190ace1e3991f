import { once } from 'node:events'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { cidOf } from '../../src/atproto/cid.js'
import { CborReader } from '../../src/atproto/value/cbor.js'
import { decodeLoosely } from '../../src/atproto/value/decode.js'
import { encodeRecord } from '../../src/atproto/value/encode.js'
import { blocksOf, DID, pack, rev } from './cars.js'
import { ROOT } from './programs.js'

export const link = (cid) => ({ $link: cid })

export function frameOf(type, body) {
  return Buffer.concat([encodeRecord({ op: 1, t: type }), encodeRecord(body)])
}

export function readFrame(bytes) {
  const reader = new CborReader(bytes)
  reader.skip()
  const header = decodeLoosely(bytes.subarray(0, reader.position))
  return { type: header.t, body: decodeLoosely(bytes.subarray(reader.position)) }
}

/** The body of the `#commit` event that turns one set of records into another, with the whole new tree. */
export async function commitBetween(before, after, revision, did = DID) {
  const { commit, nodes } = await blocksOf(after, { did, revision })
  const cidIn = (records, key) => (records[key] ? cidOf(encodeRecord(records[key])) : null)
  const keys = Object.keys({ ...before, ...after }).filter((key) => cidIn(before, key) !== cidIn(after, key))
  const written = keys.filter((key) => after[key]).map((key) => encodeRecord(after[key]))
  return {
    seq: revision,
    repo: did,
    rev: rev(revision),
    since: rev(revision - 1),
    time: '2020-09-13T12:26:40Z',
    commit: link(cidOf(commit)),
    prevData: link((await blocksOf(before)).data),
    blocks: { $bytes: pack(commit, [commit, ...nodes, ...written]).toString('base64') },
    ops: keys.map((path) => ({
      path,
      action: !before[path] ? 'create' : after[path] ? 'update' : 'delete',
      cid: after[path] ? link(cidIn(after, path)) : null,
      ...(before[path] && { prev: link(cidIn(before, path)) }),
    })),
  }
}

/** Every frame that the reference PDS has sent, up to the account's latest commit. */
export async function captureFrames(network, account) {
  const latest = await account.call(`sync.getLatestCommit?did=${account.did}`)
  const WebSocket = createRequire(join(ROOT, 'test/pds/reference/'))('ws')
  const socket = new WebSocket(
    `${network.pds.replace('http', 'ws')}/xrpc/com.atproto.sync.subscribeRepos?cursor=0`,
  )
  const frames = []
  await new Promise((resolve, reject) => {
    socket.on('error', reject).on('message', (frame) => {
      frames.push(frame)
      if (readFrame(frame).body.commit?.$link === latest.cid) resolve()
    })
  })
  socket.terminate()
  await once(socket, 'close')
  return frames
}
