import js from '@eslint/js'
import ts from 'typescript-eslint'
import layout from './eslint.rules.js'

// Each layer may import only from those after it; layers in one group do not know each other.
const layers = [['cli'], ['pds', 'server'], ['inspect'], ['formats'], ['repo'], ['kv', 'atproto'], ['base']]

export default [
  { ignores: ['dist'] },
  js.configs.recommended,
  ...ts.configs.recommended,
  ...ts.configs.recommendedTypeCheckedOnly.map((config) => ({ ...config, files: ['src/**/*.ts'] })),
  {
    files: ['src/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // Synchronous drivers implement asynchronous interfaces, where a throw must become a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  { rules: { curly: ['error', 'multi-line'] } },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: ['**/*.{js,cjs}'],
    languageOptions: {
      globals: {
        process: 'readonly',
        console: 'readonly',
        Buffer: 'readonly',
        require: 'readonly',
        fetch: 'readonly',
        performance: 'readonly',
      },
    },
  },
  { files: ['src/**/*.ts'], plugins: { layout }, rules: { 'layout/no-circles': 'error' } },
  { files: ['src/*/**/*.ts'], rules: { 'layout/layers': ['error', ...layers] } },
  { files: ['src/**/*.ts'], ignores: ['src/cli/**'], rules: { 'layout/no-cli-words': 'error' } },
  {
    files: ['src/**/*.ts'],
    ignores: ['src/kv/drivers/sqlite/database.ts'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          name: 'better-sqlite3',
          allowTypeImports: true,
          message: 'Use openDatabase, which finds the addon.',
        },
      ],
    },
  },
]
