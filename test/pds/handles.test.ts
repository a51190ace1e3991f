import { expect, onTestFinished, test } from 'vitest'
import { hasPds, startPds } from '../support/pds.js'
import { A, B, C, D, POST, POSTS, uriOf, urlOf } from '../support/posts.js'
import { lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

test.skipIf(lacking('the reference PDS', hasPds))(
  'records are named by the handle that pull saw',
  async () => {
    const network = await startPds()
    onTestFinished(network.stop)
    const { handle, fill } = await network.createAccount()
    await fill(Object.fromEntries(Object.entries(POSTS).filter(([key]) => key.startsWith(POST))))
    const box = sandbox()
    await box.ok('pull', handle, '--plc', network.plc, '--pds', network.pds)

    expect((await box.json('get', urlOf(D, handle))).text).toBe('Fresh')
    await box.fails(4, 'delete', urlOf(D, 'other.test'))
    await box.fails(2, 'delete', '-', '--yes', { stdin: urlOf(D, 'other.test') })
    await box.ok('delete', uriOf(A, handle.toUpperCase()))
    await box.ok('delete', '-', '--yes', { stdin: `${urlOf(B, handle)}\n${uriOf(C, handle)}` })
    await box.ok('restore', urlOf(C, handle))
    expect(Object.keys(await box.cids())).toEqual([`${POST}/${C}`, `${POST}/${D}`])
  },
)
