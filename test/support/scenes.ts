import { note, NOTE } from './cars.js'

/** What the reference PDS holds, and what lies in the folder, when each recipe that needs a server starts. */
export const SCENES = {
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
