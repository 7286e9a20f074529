-- Runs :'query' with the JIT forced on. Each stage is announced, so that server.py can tell
-- what a failure means. Then come a line on the session, and the result.
\set ON_ERROR_STOP on
\set SHOW_CONTEXT never
\echo permission
begin read only;
show jit \gset wanted_
set local jit = off;
-- Fail now, before any dump is made, if this user may not read them.
select pg_read_binary_file('PG_VERSION'), (pg_stat_file('PG_VERSION')).size,
  (select count(*) from pg_ls_dir('.')), current_setting('data_directory') \gset probe_
select set_config('linkplan.query', :'query', true) as query,
  set_config('linkplan.jit', :'wanted_jit', true) as jit \gset given_

\echo planning
do $$
declare
  query text := current_setting('linkplan.query');
  plan json;
  unread refcursor;
begin
  -- A cursor refuses a second statement, such as a `commit`. It also refuses `create table as`.
  open unread for execute query;
  close unread;
  for plan in execute 'explain (format json) ' || query loop
    perform set_config('linkplan.cost', plan -> 0 -> 'Plan' ->> 'Total Cost', true);
  end loop;
  perform set_config('linkplan.thresholds', json_build_object(
    'jit_above_cost', current_setting('jit_above_cost')::float8,
    'jit_inline_above_cost', current_setting('jit_inline_above_cost')::float8,
    'jit_optimize_above_cost', current_setting('jit_optimize_above_cost')::float8)::text, true);
  perform set_config('linkplan.expressions', current_setting('jit_expressions'), true);
end
$$;

\echo running
select json_build_object('folder', current_setting('data_directory'), 'pid', pg_backend_pid());
do $$
declare
  rows refcursor;
begin
  set local cursor_tuple_fraction = 1;  -- plan it as if it were no cursor
  set local max_parallel_workers_per_gather = 0;  -- each worker would leave dumps of its own
  set local jit_above_cost = 0;
  set local jit_inline_above_cost = 0;
  set local jit_optimize_above_cost = 0;
  set local jit_dump_bitcode = on;
  set local jit_expressions = on;
  set local jit = on;
  if not pg_jit_available() then
    raise 'this server has no JIT';
  end if;
  open rows no scroll for execute current_setting('linkplan.query');
  -- It is planned now. Statements in the functions that it calls would leave dumps for each row.
  set local jit_above_cost = -1;
  move forward all in rows;
  close rows;
  set local jit = off;
end
$$;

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
  'switches', json_build_object(
    'jit', current_setting('linkplan.jit')::boolean,
    'jit_expressions', current_setting('linkplan.expressions')::boolean),
  'cost', nullif(current_setting('linkplan.cost', true), '')::float8,
  'thresholds', current_setting('linkplan.thresholds')::json,
  -- An earlier session may have had this pid.
  'dumps', (
    select json_object_agg(file, encode(pg_read_binary_file(file), 'base64'))
    from pg_ls_dir('.') as file
    where case when file like pg_backend_pid() || '.%.bc'
      then (pg_stat_file(file)).modification >= now() - interval '2 seconds' end),
  'functions', (
    select json_agg(json_build_array(
      p.oid::bigint, lanname, probin, case when lanname in ('c', 'internal') then prosrc end,
      name, rank, sql) order by rank, p.oid, sql)
    from uses join pg_proc p on p.oid = function join pg_language l on l.oid = prolang));
rollback;
