// A strict program that uses the installed package.
import assert from 'node:assert/strict'
import { connectKv, importSource, openKv, openSnapshot, RepoBase, type RepoRecord } from 'repobase'
import { issueToken, serve } from 'repobase/server'

const kv = await openKv('library.db')
await importSource(new RepoBase(kv), await openSnapshot('signed.car'))
await kv.close()

const server = await serve({ store: 'library.db', secret: 'secret', listen: '127.0.0.1:0' })
const token = await issueToken('secret', { namespaces: ['default'], operations: ['scan'] }, 60_000)
const client = await connectKv(server.address, { token })
const posts: RepoRecord[] = await new RepoBase(client).listRecords('app.bsky.feed.post')
assert.equal(posts.length, 4)
// @ts-expect-error The types are real, and not `any`.
await assert.rejects(client.get(7))
await client.close()
await server.stop()
