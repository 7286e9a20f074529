-- Prints the server's version, its folders, and SQL's names for its functions.
\set ON_ERROR_STOP on
\echo permission
begin read only;
set local jit = off;
-- Fail now, before any dump is made, if this user may not read them.
select pg_read_binary_file('PG_VERSION'), (pg_stat_file('PG_VERSION')).size,
  (select count(*) from pg_ls_dir('.')), current_setting('data_directory') \gset probe_
select has_table_privilege('pg_config', 'select')
  and has_function_privilege('pg_config()', 'execute') as config \gset may_read_
\set pkglibdir ''
\if :may_read_config
  select setting as pkglibdir from pg_config where name = 'PKGLIBDIR' \gset
\endif

with uses as (
  select oprcode::oid as function, 1 as rank, oprname as name, concat_ws(' ',
    format_type(nullif(oprleft, 0), null), oprname, format_type(nullif(oprright, 0), null)) as sql
  from pg_operator
  union all
  select aggtransfn::oid, 2, proname, replace(oid::regprocedure::text, '()', '(*)')
  from pg_aggregate join pg_proc on oid = aggfnoid
  union all
  select oid, 3, proname, oid::regprocedure::text from pg_proc where prokind = 'f'
)
select json_build_object(
  'version', version(),
  'folder', current_setting('data_directory'),
  'pkglibdir', :'pkglibdir',
  'functions', (
    select json_agg(json_build_array(
      p.oid::bigint, lanname, probin, case when lanname in ('c', 'internal') then prosrc end,
      name, rank, sql) order by rank, p.oid, sql)
    from uses join pg_proc p on p.oid = function join pg_language l on l.oid = prolang));
rollback;
