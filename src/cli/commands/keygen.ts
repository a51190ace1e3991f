import { Option } from 'commander'
import { writeFileSync } from 'node:fs'
import { type Curve, generateKey, readSigningKey } from '../../atproto/signing-keys.js'
import { RepobaseError, systemCode } from '../../base/errors.js'
import { describeCommand } from '../flags/help.js'
import { choice } from '../flags/values.js'
import type { Define } from '../runtime/context.js'

export function curveOption(description: string): Option {
  return choice(new Option('--curve <curve>', `${description}; k256 (secp256k1) unless given`), [
    'k256',
    'p256',
  ])
}

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'make a signing key in a private file',
    ['keygen key.txt'],
    'Only the public half is printed.',
  )
    .argument('<file>', 'where to keep the private key; never overwritten')
    .addOption(curveOption('the curve'))
    .action(async (file: string, { curve = 'k256' }: { curve?: Curve }) => {
      if (file === '-') throw new RepobaseError('usage', 'a private key is never printed; name a file')
      const key = await generateKey(curve)
      try {
        writeFileSync(file, `${key}\n`, { flag: 'wx', mode: 0o600, flush: true })
      } catch (error) {
        throw systemCode(error) === 'EEXIST'
          ? new RepobaseError('usage', `${file} exists, and a key is never overwritten; name another file`)
          : error
      }
      context.out.committed = true
      const { didKey } = await readSigningKey(key)
      context.out.one(
        { columns: ['didKey'] },
        { didKey, curve, file },
        `The private key is in ${file}.\n${didKey}`,
      )
    })
}
