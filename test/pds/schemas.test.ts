import { expect, onTestFinished, test } from 'vitest'
import { hasPds, PASSWORD, startPds } from '../support/pds.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

const POST = 'app.bsky.feed.post'

test.skipIf(lacking('the reference PDS', hasPds))(
  'a push applies the schemas, unless told not to',
  async () => {
    const network = await startPds()
    onTestFinished(network.stop)
    const account = await network.createAccount()
    const box = sandbox({ ATP_PASSWORD: PASSWORD })
    const servers = ['--plc', network.plc, '--pds', network.pds]
    const held = async () =>
      (await account.call(`repo.listRecords?repo=${account.did}&collection=${POST}`)).records
    const undated = { $type: POST, text: 'undated' }
    await expect(account.fill({ [`${POST}/3kpwbj5auc225`]: undated })).rejects.toThrow(/createdAt/)

    await box.ok('pull', account.did, ...servers)
    await box.ok('create', POST, '{"text":"fine","createdAt":"2024-01-31T09:00:00Z"}')
    await box.ok('create', POST, JSON.stringify(undated), '--no-validate')
    expect(await box.fails(2, 'push', '--yes', ...servers)).toMatch(
      /createdAt breaks the schema[^]*--no-validate/,
    )
    expect(await held()).toEqual([])

    await box.ok('push', '--yes', '--no-validate', ...servers)
    expect((await held()).map(({ value }) => value.text).sort()).toEqual(['fine', 'undated'])

    await box.ok('put', 'com.example.note', 'a', '{"$type":"com.example.note","n":1.5}', '--no-validate')
    expect(await box.fails(2, 'push', '--yes', '--no-validate', ...servers)).toContain('would refuse')
  },
)
