import { expect, test } from 'vitest'
import { A, POST, withPosts } from '../support/posts.js'
import { sandbox } from '../support/sandbox.js'

test('the help opens with commands and examples, and keeps the rare flags for those that use them', async () => {
  const box = sandbox()
  const [, , everyday, examples] = (await box.ok('--help')).split('\n\n')
  expect(everyday).toMatch(/^Everyday commands:\n {2}pull/)
  expect(examples.match(/repobase /g)).toHaveLength(3)
  for (const words of [[], ['list']]) {
    expect(await box.ok(...words, '--help')).not.toMatch(/--tenant|--config|--tls-ca|--server/)
  }
  expect(await box.ok('kv', 'put', '--help')).toMatch(/--tenant[^]*--config[^]*--server[^]*--tls-ca/)
  await box.ok('put', 'com.example.note', 'a', '{}', '--tenant', 'acme')
  expect(await box.ok('--tenant', 'acme', 'list', '--count')).toBe('1\n')
})

test('ls and rm are list and delete', async () => {
  const box = await withPosts()
  await box.ok('rm', POST, A)
  expect(await box.ok('ls', POST, '--count')).toBe('3\n')
})

test('in a pipe a write reports on standard error, unless it is quiet', async () => {
  const writes = [
    [['put', 'com.example.note', 'a', '{}'], /^Created com.example.note\/a \(version \d+\)\n$/],
    [['delete', POST, A], /^Deleted app.bsky.feed.post\/\w+\n$/],
    [['patch', POST, '{"text":"x"}', '--all', '--yes'], /^Patched 3 records.\n$/],
    [['undo'], /^Undid "patch .*": updated 3.\n$/],
    [['kv', 'put', 'k', 'v'], /^Stored k/],
    [['count'], /^$/],
  ]
  const [loud, quiet] = [await withPosts(), await withPosts()]
  for (const [args, sentence] of writes) {
    const { out, err } = await loud.cli(...args)
    expect(err).toMatch(sentence)
    expect(await quiet.cli(...args, '--quiet')).toMatchObject({ status: 0, out, err: '' })
  }
})

test('kv lists, counts and deletes several keys, all or none', async () => {
  const box = await withPosts()
  for (const key of ['A', 'k1', 'k2']) await box.ok('kv', 'put', key, 'v')
  const keys = async (...args) => (await box.json('kv', 'list', ...args)).map(({ key }) => key)
  expect(await keys('--reverse')).toEqual((await keys()).reverse())
  expect(await keys('k', '--reverse', '--after', 'k2')).toEqual(['k1'])
  expect(await box.json('kv', 'list', '--count')).toEqual({ count: 8 })
  await box.fails(2, 'kv', 'delete', 'k1', `${POST}/${A}`)
  await box.fails(2, 'kv', 'delete', 'k1', 'k2', '--if-version', '1')
  expect(await box.ok('kv', 'delete', 'k1', 'k3', 'k2')).toBe('k1\ttrue\nk3\tfalse\nk2\ttrue\n')
  expect(await box.ok('kv', 'scan', 'k', '--count')).toBe('0\n')
})
