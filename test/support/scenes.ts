import { rmSync, symlinkSync } from 'node:fs'
import { pictures, postsWith } from './blobs.js'
import { note, NOTE } from './cars.js'
import { captureFrames, frameOf, readFrame } from './frames.js'
import { alterStore } from './pds.js'

/** What the reference PDS holds, and what lies in the folder, when each recipe that needs a server starts. */
export const SCENES = {
  async 'Check a proof or a firehose frame'({ box, network, account }) {
    await account.fill({ [`${NOTE}/a`]: note('first'), [`${NOTE}/b`]: note('second') })
    box.write('older.car', await account.car())
    await account.put(`${NOTE}/c`, note('third'))
    await account.call('repo.deleteRecord', { repo: account.did, collection: NOTE, rkey: 'b' })
    box.write('did.json', await (await fetch(`${network.plc}/${account.did}`)).text())
    box.write('proof.car', await account.call(`sync.getRecord?did=${account.did}&collection=${NOTE}&rkey=a`))
    const frames = await captureFrames(network, account)
    box.write('capture.frames', Buffer.concat(frames))
    const forged = frameOf('#commit', { ...readFrame(frames.at(-1)).body, ops: [] })
    box.write('forged.frames', Buffer.concat(frames.with(-1, forged)))
  },

  async 'Check every account of a PDS'({ box, network }) {
    const [block, row, media] = [
      await network.createAccount(),
      await network.createAccount(),
      await network.createAccount(),
    ]
    await block.put(`${NOTE}/a`, note('first'))
    alterStore(network, block, 'DELETE FROM repo_block WHERE cid IN (SELECT cid FROM record)')
    await row.put(`${NOTE}/b`, note('second'))
    alterStore(network, row, 'DELETE FROM record')
    const [picture] = await pictures(1)
    await media.call('repo.uploadBlob', picture.bytes, 'image/jpeg')
    await media.fill(postsWith([picture]))
    symlinkSync(network.folder, box.path('pds'))
    rmSync(box.path(`pds/blobs/${media.did}/${picture.cid}`))
  },

  async 'Study a list of accounts'({ box, network, account }) {
    const other = await network.createAccount()
    const follow = (who, subject) =>
      who.call('repo.createRecord', {
        repo: who.did,
        collection: 'app.bsky.graph.follow',
        record: { subject, createdAt: '2024-01-31T09:00:00.000Z' },
      })
    await follow(account, 'did:web:garden.example')
    await follow(other, 'did:web:garden.example')
    await follow(other, 'did:web:pond.example')
    box.write('accounts.txt', `${account.handle}\ngone.test\n${other.handle}\n`)
  },

  async 'Clean up an account'({ box, account }) {
    const likes = await box.json('list', 'app.bsky.feed.like', '--db', box.path('sample.car'))
    await account.fill(
      Object.fromEntries(likes.map(({ collection, rkey, record }) => [`${collection}/${rkey}`, record])),
    )
  },

  async 'Mend an account that has lost a block'({ box, network, account }) {
    await account.fill({ [`${NOTE}/draft`]: note('first') })
    const db = ['--db', box.path('repobase.db')]
    await box.ok('pull', account.did, '--plc', network.plc, ...db)
    // A copy and an edit of its original, here and in one batch on the server.
    const writes = [
      { $type: 'com.atproto.repo.applyWrites#create', collection: NOTE, rkey: 'copy', value: note('first') },
      {
        $type: 'com.atproto.repo.applyWrites#update',
        collection: NOTE,
        rkey: 'draft',
        value: note('second'),
      },
    ]
    await box.ok('apply', '-', ...db, { stdin: JSON.stringify({ writes }) })
    await account.call('repo.applyWrites', { repo: account.did, writes })
  },
}

/** Two posts with a picture each, a third picture to post, and a download of the account that went wrong. */
export async function stageBlobs({ box, account }) {
  const [cat, ...posted] = await pictures(3)
  for (const { bytes } of posted) await account.call('repo.uploadBlob', bytes, 'image/jpeg')
  await account.fill(postsWith(posted))
  box.write('cat.jpg', cat.bytes)
  box.write('goat/repo.car', await account.car())
  box.write(`goat/blobs/${posted[0].cid}`, posted[0].bytes.subarray(0, 700))
}
