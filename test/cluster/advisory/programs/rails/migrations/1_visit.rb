class Visit < ActiveRecord::Migration[6.1]
  def up
    execute "INSERT INTO visits DEFAULT VALUES"
  end
end
